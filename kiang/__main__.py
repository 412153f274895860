from kiang.cli import main

main()
