"""`kiang drive` as a real process on a FakeCar. Run as a module, this is that process.

It is the real command with two things put in: the kernel's answers about fake gamepads, and a pilot that can be made
to fail. The pilot "steady" needs no file.
"""

import fcntl
import os
import re
import signal
import subprocess
import sys
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from tests import fake_gamepad
from tests.fake_car import NEUTRAL
from vehicle.pilot import Pilot

ROOT = Path(__file__).parents[1]


class SteadyPilot(Pilot):
    def __init__(self, steering=0.0, throttle=0.6, view=None):
        self.command, self.view = (steering, throttle), view

    def start(self, world):
        self.applied = []

    def decide(self, observation, percept, applied):
        self.applied.append(applied[0].tolist())
        return np.array([self.command], np.float32)


def _breakable(pilot, folder):
    decide = pilot.decide

    def decide_or_fail(*inputs):
        commands = decide(*inputs)
        if (folder / "raise").exists():
            raise ZeroDivisionError("the pilot broke")
        while (folder / "hang").exists():
            time.sleep(0.01)
        return commands * np.nan if (folder / "nan").exists() else commands

    pilot.decide = decide_or_fail
    return pilot


class DriveProcess:
    """It leads a process group, and with `terminal` it is the foreground job of a terminal of its own."""

    def __init__(self, car, *arguments, terminal=False, module="tests.drive_process"):
        self.car, self.output = car, ""
        self.pad_path = car.folder / "js0"
        if "[gamepad]" not in (settings := car.config_path.read_text()):
            car.config_path.write_text(f'{settings}\n[gamepad]\ndevice = "{car.folder}/js*"\n')
        command = [sys.executable, "-m", module, "drive", "--config", car.config_path, "--listen", "127.0.0.1:0"]
        self.terminal, far_end = os.openpty() if terminal else os.pipe()
        self.process = subprocess.Popen(
            [*map(str, command), *map(str, arguments)],
            stdin=far_end if terminal else subprocess.DEVNULL,
            stdout=far_end,
            stderr=far_end,
            cwd=ROOT,
            env=car.env,
            start_new_session=terminal,
            process_group=None if terminal else 0,
        )
        os.close(far_end)
        self._reader = threading.Thread(target=self._keep_reading, daemon=True)
        self._reader.start()

    @property
    def link(self):
        return self.wait_to_say(r"http://\S+/(?=\s)")[0]

    def wait_to_say(self, pattern):
        try:
            return self.car.wait_for(lambda: re.search(pattern, self.output), 30)
        except AssertionError:
            raise AssertionError(f"it never said {pattern}:\n{self.output}") from None

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def signal(self, number):
        self.process.send_signal(number)

    def break_pilot(self, how):
        (self.car.folder / how).touch()

    def mend_pilot(self):
        for how in ("raise", "hang", "nan"):
            (self.car.folder / how).unlink(missing_ok=True)

    def wait(self):
        """The exit status."""
        self.process.wait(30)
        self._reader.join(5)
        return self.process.returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.wait()
        self.mend_pilot()
        os.close(self.terminal)

    def _keep_reading(self):
        with suppress(OSError):
            while data := os.read(self.terminal, 65536):
                self.output += data.decode(errors="replace")


def get_going(car, arm):
    """Arm until the wheels turn. On a busy machine a late frame may rightly stop the car at the first try."""
    for _ in range(20):
        arm()
        with suppress(AssertionError):
            return car.wait_for(lambda: (car.throttle or 0) > NEUTRAL, 1)
    raise AssertionError("the car never moved")


def _main():
    from kiang import cli, driving

    if sys.stdin.isatty():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    fcntl.ioctl = fake_gamepad.ioctl
    load, folder = driving.load_pilot, Path(os.environ["FAKE_CAR"])
    driving.load_pilot = lambda name: _breakable(SteadyPilot() if name == "steady" else load(name), folder)
    cli.main()


if __name__ == "__main__":
    _main()
