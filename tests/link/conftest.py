import queue
import threading
from contextlib import ExitStack, closing

import numpy as np
import pytest

from kiang import assemble, load_pilot
from kiang.link import add_link
from parts import channels
from parts.link import tuition
from parts.link.keys import pair
from tests.fake_laptop import FakeLaptop
from tests.pilots import lane_picture
from vehicle.driving_config import DrivingConfig
from vehicle.errors import WorldEnded
from vehicle.world import Observation, World, WorldInfo


class SteppedCar(World):
    """The real loop and link, on a thread, in a car whose camera gives a frame only when `step` asks for one."""

    info = WorldInfo("car", physical=True)

    def __init__(self, home, port=0):
        self.home, self.frames, self.picture = home, 0, lane_picture
        self._asked, self._commands = queue.SimpleQueue(), queue.SimpleQueue()
        config = DrivingConfig().overridden([f"link.listen=127.0.0.1:{port}"])
        drive = assemble(self, load_pilot("pretrained"), config=config, home=home)
        self.controls, self.safety = drive.controls, drive.controls.safety
        self.controls.pilot_choices = {"pretrained": lambda: load_pilot("pretrained")}
        self.port = add_link(drive, config, home)
        drive.add(self, [channels.STEERING, channels.THROTTLE])
        self._thread = threading.Thread(target=drive.start)
        self._thread.start()

    def step(self, frames=1):
        """Returns the commands that reached the wheels."""
        for _ in range(frames):
            self._asked.put(True)
        return np.array([self._commands.get(timeout=60) for _ in range(frames)])

    def observe(self):
        if not self._asked.get():
            raise WorldEnded
        self.frames += 1
        picture = self.picture(self.frames)
        return Observation(np.array([self.now()]), np.array([self.frames == 1]), picture[None])

    def act(self, commands):
        pass

    def run(self, steering, throttle):
        self._commands.put((steering, throttle))

    def now(self):
        return self.frames / self.info.rate_hz

    def close(self):
        self._asked.put(False)
        self._thread.join()


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The folder of a car that is paired with this laptop."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "laptop"))
    pair(tmp_path / "car")
    return tmp_path / "car"


@pytest.fixture
def resources():
    with ExitStack() as stack:
        yield lambda resource: stack.enter_context(closing(resource))


@pytest.fixture
def boot(home, resources, monkeypatch):
    monkeypatch.setattr(tuition, "_LONGEST_WAIT_SECONDS", 0.005)
    monkeypatch.setattr(tuition, "_FAREWELL_SECONDS", 0.05)
    return lambda port=0: resources(SteppedCar(home, port))


@pytest.fixture
def car(boot):
    return boot()


@pytest.fixture
def laptop(car, resources):
    return resources(FakeLaptop(car.port))
