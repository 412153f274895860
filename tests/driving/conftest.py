import fcntl
import threading
from contextlib import ExitStack

import pytest

from kiang.assembly import assemble
from parts.physical_car import PhysicalCar
from tests import fake_gamepad
from tests.drive_process import DriveProcess
from vehicle.config import load_config


class Bench:
    """The real loop and actuator process on fake hardware, with the loop on a thread of the test's process."""

    def __init__(self, car, closing, pilot, settings, options):
        self.car, self.said, self.error, self._closing = car, [], None, closing
        car.config_path.write_text(car.config_path.read_text() + settings)
        self.config = load_config(car.config_path)
        world = closing.enter_context(PhysicalCar(self.config))
        self.drive = assemble(world, pilot, config=self.config, home=car.folder, tell=self.said.append, **options)
        self.controls, self.safety = self.drive.controls, self.drive.controls.safety
        self._thread = threading.Thread(target=self._run)

    def start(self, *operators, inputs=()):
        for operator in operators:
            self.drive.add(operator, inputs, threaded=True)
        self._thread.start()
        self._closing.callback(self.end)
        self.car.wait_for(lambda: self.drive.ticks or self.error)
        return self

    def end(self):
        self.drive.on = False
        self._thread.join()

    def wait_to_say(self, words):
        self.car.wait_for(lambda: any(words in message for message in self.said))

    def wait_frames(self, count):
        wanted = self.drive.ticks + count
        self.car.wait_for(lambda: self.drive.ticks >= wanted)

    def _run(self):
        try:
            self.drive.start()
        except Exception as error:
            self.error = error


@pytest.fixture
def bench(fake_car, monkeypatch):
    monkeypatch.setattr(fcntl, "ioctl", fake_gamepad.ioctl)
    with ExitStack() as closing:
        yield lambda pilot=None, settings="", **options: Bench(fake_car, closing, pilot, settings, options)


@pytest.fixture
def kiang_drive(fake_car):
    with ExitStack() as closing:
        yield lambda *arguments, **options: closing.enter_context(DriveProcess(fake_car, *arguments, **options))
