"""A Pi car made of the fakes in fake_hardware/, which any process gets by having that folder on its PYTHONPATH."""

import json
import os
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.fake_hardware import fake_state as fake

FAKE_MODULES = Path(fake.__file__).parent
NEUTRAL, CENTRE = 370, 375
THROTTLE_CHANNEL, STEERING_CHANNEL = 0, 1
CALIBRATED = f"[throttle]\nneutral = {NEUTRAL}\nforward = 500\nreverse = 220\narming_seconds = 0\n"


class Write(NamedTuple):
    time: float
    pid: int
    count: int | None


class FakeCar:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.state = fake.State(self.folder)
        self.config_path = self.folder / "car.toml"
        self.config_path.write_text(CALIBRATED)
        search_path = os.pathsep.join(filter(None, [str(FAKE_MODULES), os.environ.get("PYTHONPATH")]))
        self.variables = {"PYTHONPATH": search_path, "FAKE_CAR": str(self.folder), "TMPDIR": str(self.folder)}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.mend_bus()  # or an actuator process would stay behind, trying for neutral

    @property
    def env(self):
        return os.environ | self.variables

    @property
    def throttle(self):
        """The count being sent now, or None if there is no pulse."""
        return self.state.count(THROTTLE_CHANNEL)

    @property
    def steering(self):
        return self.state.count(STEERING_CHANNEL)

    @property
    def camera_controls(self):
        return json.loads((self.folder / "controls.json").read_text())

    def writes(self, channel=THROTTLE_CHANNEL):
        rows = self._log("writes", fake.WRITE)
        return [Write(at, pid, None if count < 0 else count) for at, pid, to, count in rows if to == channel]

    def frames(self):
        """The sensor time of each frame delivered, and when it was ready."""
        return self._log("frames", fake.FRAME)

    def wait_for(self, condition, seconds=10):
        give_up = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < give_up, f"still waiting after {seconds} s; the throttle is at {self.throttle}"
            time.sleep(0.002)
        return result

    def show(self, frames):
        """RGB pictures of the whole sensor, for a camera that is opened later to loop over."""
        np.save(self.folder / "scene.npy", frames)

    def set(self, switch, value=1):
        self.state.memory[switch] = value

    def freeze_camera(self):
        self.set(fake.CAMERA_FROZEN)

    def thaw_camera(self):
        self.set(fake.CAMERA_FROZEN, 0)

    def unplug_camera(self):
        self.set(fake.CAMERA_MISSING)

    def unpace_camera(self):
        self.set(fake.CAMERA_UNPACED)

    def fail_bus(self):
        self.set(fake.BUS_FAILING)

    def mend_bus(self):
        self.set(fake.BUS_FAILING, 0)

    def brown_out(self):
        self.state.power_on()

    def _log(self, name, row):
        data = (self.folder / name).read_bytes()
        return list(row.iter_unpack(data[: len(data) - len(data) % row.size]))
