"""What a command asks of the world that it opens."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from vehicle.camera import Camera
from vehicle.car import Car
from vehicle.config import DEFAULT_PATH, CarConfig, load_config
from vehicle.view import View
from vehicle.world import Purpose


@dataclass(frozen=True)
class WorldRequest:
    """What the caller would like. Each world honours what it can, and says what it did in its `info`."""

    cars: int = 1
    seed: int = 0
    purpose: Purpose = "drive"
    rehearse: bool = False
    """Mix random tracks in with a given one, so that a pilot does not forget them."""
    view: View | None = None
    """Frames will be fitted to this, so a world that can draw it directly may."""
    frames: bool = True
    """False if nothing will look at the camera, so that a simulator need not draw it."""
    rays: bool = True
    """False if nothing will use range rays. A request for a `view` gets none either."""
    frame_skip: int = 1
    """A game that is slow to draw may hold each command for this many frames."""
    pilot_view: View | None = None
    """Frames stay whole pictures, but a camera that has a choice shows the same part of its sensor as this."""
    car: Car | None = None
    camera: Camera | None = None
    config: CarConfig | None = None
    """The car's settings. What they measure overrides the nominal car and camera of a simulator of hobby cars.

    Without them, only the physical car reads ./car.toml.
    """
    config_path: Path = DEFAULT_PATH
    """Where they came from."""
    max_cte: float | None = None
    """Metres from the centre line at which a car in an outside simulator has left the track."""
    sim_path: Path | None = None
    """An outside simulator to start, rather than use one that is running."""
    sim_set: tuple[str, ...] = ()
    """NAME=VALUE changes to an outside simulator's settings."""

    def with_config(self, path: Path | None) -> Self:
        """With the car's settings from `path`, or else from any car.toml in the working folder."""
        return replace(self, config=load_config(path), config_path=path or DEFAULT_PATH)

    def measured_over(self, car: Car, camera: Camera | None) -> Self:
        """With car.toml's measurements over a simulator's nominal `car` and `camera`, unless it asks for its own."""
        config = self.config
        if not (config and config.measured):
            return self
        lens = config.camera_over(camera) if config.lens.model_fields_set else None
        return replace(self, car=self.car or config.car_over(car), camera=self.camera or lens)
