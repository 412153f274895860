"""Runs a `kiang` command that stops and saves when its standard input closes.

That works on every system, and also when the garage is killed.
"""

import os
import signal
import threading

from kiang.cli import main


def _stop_when_dismissed() -> None:
    os.read(0, 1)
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_when_dismissed, daemon=True).start()
    main(prog_name="kiang")
