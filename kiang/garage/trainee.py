"""Runs a `kiang` command that stops and saves when its standard input closes.

That works on every system, and also when the garage is killed.
"""

import os
import signal
import sys
import threading

from kiang.cli import main


def _stop_when_dismissed() -> None:
    os.read(0, 1)
    signal.raise_signal(signal.SIGTERM)


def _end_if_interrupted(dropped: "sys.UnraisableHookArgs") -> None:
    """While it is still importing, and has nothing to save, the stop may land in a destructor and be dropped."""
    if dropped.exc_type is KeyboardInterrupt:
        os._exit(1)
    sys.__unraisablehook__(dropped)


if __name__ == "__main__":
    sys.unraisablehook = _end_if_interrupted
    threading.Thread(target=_stop_when_dismissed, daemon=True).start()
    main(prog_name="kiang")
