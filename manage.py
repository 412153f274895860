"""Does what the installed `kiang` command does."""

from kiang.cli import main

if __name__ == "__main__":
    main()
