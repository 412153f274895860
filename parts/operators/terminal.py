"""Reading keys from standard input as they are pressed."""

import os
import sys
import time
from contextlib import suppress

if sys.platform == "win32":
    import msvcrt

    _ARROWS = {"H": "\x1b[A", "P": "\x1b[B", "M": "\x1b[C", "K": "\x1b[D"}

    class Terminal:
        def read(self, seconds: float) -> str | None:
            time.sleep(seconds)
            text = ""
            while msvcrt.kbhit():
                key = msvcrt.getwch()
                text += _ARROWS.get(msvcrt.getwch(), "") if key in "\x00\xe0" else key
            return text

        def restore(self) -> None:
            pass

else:
    import select
    import termios
    import tty

    class Terminal:
        def __init__(self, descriptor: int = 0) -> None:
            self._descriptor = descriptor
            self._normal: list | None = None

        def read(self, seconds: float) -> str | None:
            """What was typed within `seconds`, or None if the terminal has gone."""
            try:
                if self._in_background():
                    time.sleep(seconds)
                    return ""
                # Checked every time, because the shell takes the terminal back over Ctrl-Z.
                if (settings := termios.tcgetattr(self._descriptor))[tty.LFLAG] & termios.ICANON:
                    self._normal = self._normal or settings
                    tty.setcbreak(self._descriptor)  # this also discards whatever was typed before
                if not select.select([self._descriptor], [], [], seconds)[0]:
                    return ""
                return os.read(self._descriptor, 4096).decode(errors="replace") or None
            except (OSError, termios.error):
                return None

        def restore(self) -> None:
            if self._normal and not self._in_background():
                with suppress(termios.error):
                    termios.tcflush(self._descriptor, termios.TCIFLUSH)
                    termios.tcsetattr(self._descriptor, termios.TCSANOW, self._normal)

        def _in_background(self) -> bool:
            """A background job that touches its terminal is suspended."""
            try:
                return os.tcgetpgrp(self._descriptor) != os.getpgrp()
            except OSError:  # not the terminal that controls this process, so there are no jobs
                return False
