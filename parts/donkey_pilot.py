"""A Kiang pilot as a part in a stock `donkeycar.Vehicle`."""

import math
import time
from collections.abc import Callable

import numpy as np

from vehicle.camera import Camera
from vehicle.errors import KiangError
from vehicle.pilot import Pilot
from vehicle.world import Observation, WorldInfo

_PAUSE = 0.5  # Donkeycar skips the pilot in manual mode, so after this long without a call its history is void


class DonkeyPilot:
    """`cam/image_array` in; `pilot/angle` and `pilot/throttle` out.

    Give it the channels `steering` and `throttle` too, and it remembers what reached the wheels, not what it asked.
    """

    def __init__(
        self,
        pilot: Pilot,
        throttle_cap: float = 0.3,
        rate_hz: float = 20.0,
        camera: Camera | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if not 0 <= throttle_cap <= 1:
            raise KiangError(f"throttle_cap must lie between 0 and 1, not {throttle_cap}")
        pilot.start(WorldInfo("donkeycar", rate_hz=rate_hz, camera=camera, sensor_crop="centre", physical=True))
        self._pilot, self._cap, self._clock = pilot, throttle_cap, clock
        self._last_run = -math.inf
        self._command = (0.0, 0.0)

    def run(
        self, image: np.ndarray | None, steering: float | None = None, throttle: float | None = None
    ) -> tuple[float, float]:
        """Never None, which Donkeycar takes to mean that the last command stays in force."""
        if image is None:
            return 0.0, 0.0
        now = self._clock()
        observation = Observation(np.array([now]), np.array([now - self._last_run > _PAUSE]), image[None])
        applied = self._command if steering is None or throttle is None else (steering, throttle)
        command = self._pilot.step(observation, np.array([applied], np.float32))[0]
        # Donkeycar turns a held brake into reverse, so the pilot may coast but not brake.
        safe = np.clip(command, [-1, 0], [1, self._cap]) if np.isfinite(command).all() else np.zeros(2)
        self._last_run, self._command = now, (float(safe[0]), float(safe[1]))
        return self._command
