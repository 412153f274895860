"""What the fake hardware remembers, in files, so that it outlives processes and a test can read it."""

import mmap
import os
import struct
import time
from functools import cache
from pathlib import Path

MODE1, PRESCALE, FIRST_CHANNEL = 0x00, 0xFE, 0x06
RESTART, AUTO_INCREMENT, SLEEP, FULL = 0x80, 0x20, 0x10, 0x10
BUS_FAILING, BUS_OFF, ADDRESS, CAMERA_FROZEN, CAMERA_MISSING, CAMERA_UNPACED, DIM, FAILING_WRITES = range(256, 264)
WRITE = struct.Struct("<diih")  # time, pid, channel, count (-1 for no pulse)
FRAME = struct.Struct("<dd")  # sensor time, time ready
GLANCE = struct.Struct("<iii")  # frame periods since the last picture, width, height


class State:
    """The PCA9685's 256 registers, followed by the switches above."""

    def __init__(self, folder):
        self.folder = folder
        path = folder / "registers"
        new = not path.exists()
        if new:
            path.write_bytes(bytes(512))
        with path.open("r+b") as file:
            self.memory = mmap.mmap(file.fileno(), 0)
        self._logs = {name: (folder / name).open("ab", buffering=0) for name in ("writes", "frames")}
        if new:
            self.memory[ADDRESS] = 0x40
            self.power_on()

    def power_on(self):
        self.memory[:256] = bytes([0x11, 0x04, 0, 0, 0, 0]) + bytes([0, 0, 0, FULL]) * 16 + bytes(184) + b"\x1e\0"

    def count(self, channel):
        """The pulse on a channel, or None if there is none."""
        on, off = struct.unpack_from("<HH", self.memory, FIRST_CHANNEL + 4 * channel)
        if self.memory[MODE1] & SLEEP or off >> 8 & FULL:
            return None
        return 4096 if on >> 8 & FULL else (off - on) % 4096

    def log_write(self, channel):
        count = self.count(channel)
        self._logs["writes"].write(WRITE.pack(time.monotonic(), os.getpid(), channel, -1 if count is None else count))

    def log_frame(self, sensor_time):
        self._logs["frames"].write(FRAME.pack(sensor_time, time.monotonic()))


@cache
def state_in(folder):
    return State(Path(folder))


def current():
    return state_in(os.environ["FAKE_CAR"])
