"""One module per `kiang` command, each defining `command`. They import anything heavy only when run."""
