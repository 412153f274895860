"""Donkey simulators as a world: one car in each."""

import socket
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from sim_bridge.donkey.car import DonkeyCar
from sim_bridge.donkey.link import Link
from sim_bridge.donkey.settings import Address, DonkeySettings
from sim_bridge.donkey.wire import ENDLESS_SCENE, RATE_HZ
from sim_bridge.outside import Program, batch, checked
from vehicle.camera import Camera
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.world import Observation, World, WorldInfo

MAX_CTE = 1.0
"""Metres. It is gym-donkeycar's 8 units."""
_EPISODE_SECONDS = 120.0


class DonkeyWorld(World):
    """Programs that speak this protocol differ in car and camera, and do not say so. Both are the caller's to state."""

    def __init__(
        self,
        name: str,
        settings: DonkeySettings | None = None,
        *,
        max_cte: float | None = None,
        sim_path: Path | None = None,
        car: Car | None = None,
        camera: Camera | None = None,
    ) -> None:
        settings, (host, ports, scene), car = settings or DonkeySettings(), Address.parse(name), car or Car()
        if settings.full_lock_deg:
            car = car.model_copy(update={"full_lock_deg": settings.full_lock_deg})
        self.info = WorldInfo(name, len(ports), RATE_HZ, car, camera, guessed=True, episode_seconds=_EPISODE_SECONDS)
        self._cars: list[DonkeyCar] = []
        self._now = 0.0
        self._latest: tuple[float, float] | None = None
        with ExitStack() as opened:
            programs = {}
            for port in dict.fromkeys(ports) if sim_path else ():
                assert sim_path
                programs[port] = _launch(sim_path, host, port, opened)
            for port in ports:
                link = Link(host, port, settings, programs.get(port))
                self._cars.append(DonkeyCar(link, settings, max_cte or MAX_CTE, has_laps=scene != ENDLESS_SCENE))
                opened.callback(link.close)
                link.open_scene(scene)
            self._opened = opened.pop_all()

    def observe(self) -> Observation:
        """While others drive, a car that is being reset stays `first`, and ignores its commands."""
        while True:
            for car in self._cars:
                car.await_frame()
            for car in self._cars:
                car.drain()
            if any(car.ready for car in self._cars):
                break
            for car in self._cars:
                car.hold()
        observation = batch([car.report() for car in self._cars])
        self._latest = self._cars[0].time, self._cars[0].arrived
        return observation

    def act(self, commands: np.ndarray) -> None:
        for car, command in zip(self._cars, checked(commands, self.info), strict=True):
            car.command(*command)

    def reset(self, cars: np.ndarray) -> None:
        for number in np.flatnonzero(cars):
            self._cars[number].reset()

    def now(self) -> float:
        if self._latest:
            captured, arrived = self._latest
            self._now = max(self._now, captured + min(time.monotonic() - arrived, 1 / RATE_HZ))
        return self._now

    def close(self) -> None:
        self._opened.close()


def _launch(path: Path, host: str, port: int, opened: ExitStack) -> Program:
    try:
        with socket.create_server((host, port)) as probe:
            address = probe.getsockname()[0]  # the simulator takes only a numeric one
    except OSError as error:
        raise KiangError(
            f"cannot start a simulator on {host}:{port}, which is in use or not on this computer; "
            "choose another, or leave out --sim-path to use the one that is running"
        ) from error
    log = Path(opened.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))) / "unity.log"
    program = Program(path, ["--port", str(port), "--host", address, "-logFile", str(log)])
    opened.callback(program.close)
    return program
