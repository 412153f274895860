"""What the bridges to other people's simulators share."""

import base64
import math
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from vehicle.errors import KiangError
from vehicle.files import at_home
from vehicle.images import ImageTooLarge, decode_image
from vehicle.world import Observation, WorldInfo

MAX_MESSAGE_BYTES = 32_000_000
_EXIT_SECONDS = 3.0


class Oversize(KiangError):
    def __init__(self) -> None:
        super().__init__(
            f"the simulator sent a message of over {MAX_MESSAGE_BYTES // 10**6} MB, which is the limit; "
            "check that the right program is on that port"
        )


class Garbage(KiangError):
    def __init__(self, what: str, sample: object) -> None:
        super().__init__(f"the simulator sent {what}: {sample!r:.80}; check that the right program is on that port")


def number(message: dict[str, Any], key: str) -> float:
    """A finite JSON number."""
    value = message.get(key)
    if not isinstance(value, int | float) or not abs(value) < 1e30:
        raise Garbage(f"no usable {key}", value)
    return float(value)


def picture(text: Any) -> np.ndarray:
    """RGB bytes from a base64 JPEG or PNG."""
    try:
        decoded = decode_image(base64.b64decode(text))
    except (TypeError, ValueError):
        decoded = None
    except ImageTooLarge as error:
        raise KiangError(f"the simulator sent an image of {error}; set a smaller camera") from None
    if decoded is None:
        raise Garbage("an image that cannot be decoded", text)
    return decoded


def wrapped(angle: float) -> float:
    return math.remainder(angle, math.tau)


def checked(commands: np.ndarray, world: WorldInfo) -> list[list[float]]:
    """Each car's steering and throttle, within range."""
    commands = np.asarray(commands, float)
    if commands.ndim == 2 and len(commands) < world.cars:
        raise KiangError(f"{world.name} has {world.cars} cars, which only train and eval can use; name one port")
    if commands.shape != (world.cars, 2) or not np.isfinite(commands).all():
        raise KiangError(f"a command must be finite steering and throttle for each of {world.cars} cars")
    rows: list[list[float]] = commands.clip(-1, 1).tolist()
    return rows


def batch(cars: Sequence[dict[str, Any]]) -> Observation:
    """One observation from each car's fields. A field that any car lacks is left out."""
    known = [name for name in cars[0] if all(car.get(name) is not None for car in cars)]
    if "frame" in known and len({car["frame"].shape for car in cars}) > 1:
        raise KiangError("the simulators send pictures of different sizes; set one size for all")
    fields: dict[str, Any] = {name: np.array([car[name] for car in cars]) for name in known}
    return Observation(**fields)


class Program:
    """A simulator that we started, and so must end."""

    def __init__(self, path: Path, arguments: Sequence[str] = ()) -> None:
        path = at_home(path).absolute()
        self._path = next(path.glob("Contents/MacOS/*"), path)  # on macOS, people name the .app folder
        try:
            # In its own session, so that Ctrl-C leaves it running while training saves.
            self._process = subprocess.Popen(
                [self._path, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            raise KiangError(f"--sim-path {path}: {error.strerror}; name the simulator's executable") from error

    def check(self) -> None:
        if (status := self._process.poll()) is not None:
            raise KiangError(f"{self._path} ended with status {status}; start it by hand to see why")

    def close(self) -> None:
        if self._process.returncode is not None:
            return
        self._signal(force=False)
        try:
            self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._signal(force=True)
            self._process.wait()

    def _signal(self, force: bool) -> None:
        if sys.platform == "win32":
            self._process.terminate()
            return
        with suppress(ProcessLookupError, PermissionError):  # the whole group, as the path may be a wrapper script
            os.killpg(self._process.pid, signal.SIGKILL if force else signal.SIGTERM)
