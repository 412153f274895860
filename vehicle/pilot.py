"""What both runners, `rollout` and the vehicle loop, ask of a pilot."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from vehicle.bundle import Bundle, read_bundle
from vehicle.errors import KiangError
from vehicle.view import View
from vehicle.world import Observation, WorldInfo


@dataclass(frozen=True, slots=True)
class Percept:
    """What an encoder makes of a batch of frames."""

    frame: np.ndarray
    """The frames fitted to the pilot's view."""
    latent: np.ndarray
    """What the policy reads of them: the encoder's latent or, without an encoder, the filtered pixels."""
    lane: np.ndarray | None = None
    """Centre-line points ahead in the car's frame [cars, points, 2]. This and the rest need a simulator's labels."""
    half_width: np.ndarray | None = None
    lane_error: np.ndarray | None = None
    """How far off it expects those points to be, in metres."""
    horizon: np.ndarray | None = None
    """The horizon's image coordinate: half picture widths below the picture's centre."""
    confidence: np.ndarray | None = None
    """The chance that the car is on a track that it can see."""


class Pilot(ABC):
    """Turns observations into commands for a batch of cars, in two stages: the encoder, then the policy."""

    view: View | None = None
    """The picture that it wants, or None if it uses no camera."""
    prefers_telemetry = False
    """Whether it leaves the picture unused in a world that reports the lane ahead."""
    trouble: str | None = None
    """Why it has cut the first car's throttle, for as long as it has."""
    made: Mapping[str, Any] = {}
    """How it was trained or tuned."""
    counts: Mapping[str, int] = {}
    """Mishaps since the start, such as failed solves, by name."""

    @abstractmethod
    def start(self, world: WorldInfo) -> None:
        """Forget any earlier drive, and get ready for this world's cars and camera."""

    def perceive(self, observation: Observation) -> Percept | None:
        return None

    @abstractmethod
    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        """The next commands. `applied` holds those that reached the wheels after the previous observation."""

    def step(self, observation: Observation, applied: np.ndarray) -> np.ndarray:
        return self.decide(observation, self.perceive(observation), applied)

    def gains(self) -> dict[str, float]:
        """The settings that may be changed while it drives."""
        return {}

    def scale_gain(self, name: str, factor: float) -> None:  # noqa: B027
        """Change one of `gains`, as far as its bounds allow. It may be called from any thread."""


class StoredPilot(Pilot):
    """A pilot that is kept in a `.pilot` file."""

    kind: ClassVar[str]
    """Its name in the file's manifest."""

    @classmethod
    @abstractmethod
    def unpack(cls, bundle: Bundle) -> Self:
        """The opposite of `pack`. Raises `KiangError` if the bundle does not hold together."""

    @abstractmethod
    def pack(self) -> Bundle:
        """Its settings and graphs. `save` adds its kind and `made`."""

    @classmethod
    def load(cls, path: Path, bundle: Bundle | None = None) -> Self:
        """`bundle` is the file's content, if that has been read already."""
        bundle = bundle or read_bundle(path, "pilot")
        try:
            if kind_of(bundle) != cls.kind:
                raise KiangError(f"it is a {kind_of(bundle)} pilot, and this needs a {cls.kind} one")
            return cls.unpack(bundle)
        except KiangError as error:
            raise KiangError(f"{path} cannot be used: {error}") from error

    def save(self, path: Path) -> None:
        _, manifest, graphs = self.pack()
        Bundle("pilot", {"kind": self.kind, **manifest, "made": dict(self.made)}, graphs).write(path)


def kind_of(bundle: Bundle) -> str:
    return str(bundle.manifest.get("kind", "learned"))
