"""What a learned policy takes in and gives out."""

from typing import Self

from pydantic import Field, model_validator

from controllers.actions import ACTION_SIZE, Actions
from controllers.lookout import LEAST_CONFIDENCE
from controllers.pictures import Pixels
from controllers.sense_names import SenseName
from controllers.senses import LaneSense, LatentSense, PixelSense, RaySense, Sense
from controllers.translation import scale_of
from srl.encoder import Encoder
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.settings import Settings, Widths
from vehicle.world import NEAREST_CARS, WorldInfo


class PolicyShape(Settings):
    observe: SenseName = "latent"
    history: int = Field(8, ge=0, le=100)
    """How many past commands it sees besides. They stand in for a speedometer. A policy on pixels sees none."""
    speedometer: bool = False
    """Whether it sees the speed beside the latent. A physical car reports none: see `ScaleModel`."""
    cars_ahead: int = Field(0, ge=0, le=NEAREST_CARS)
    """How many other cars the `lane` observation tells of."""
    pixels: Pixels = Pixels()
    sequence: int = Field(1, ge=1, le=64)
    """It sees the inputs of this many control periods."""
    recurrent: bool = False
    """The first hidden layer is recurrent, and reads them in turn."""
    hidden: Widths = (128, 128)
    """Widths of the actor's layers."""
    actions: Actions = Actions()
    lookout: bool = True
    """Cut the throttle when the track is out of sight, or the car is stuck."""
    least_confidence: float = Field(LEAST_CONFIDENCE, ge=0, le=1)
    """The track counts as out of sight when the encoder is less sure of it than this."""
    rate_hz: float = Field(20.0, ge=1, le=1000)
    """The control rate that it learned at. Training takes it from the world."""
    holds: bool = False
    """It decides once a control period, however often frames come, having learned with frames skipped."""
    game: bool = False
    """It learned in a video game, whose picture no camera gives. Training takes it from the world."""
    car: Car | None = Car()
    """The nominal car that it learned on. Training takes it from the world. With none, commands are not translated."""
    unmeasured: tuple[str, ...] = ()
    """The settings of a physical car that it learned by driving. Measuring them later changes no command."""
    guessed: tuple[str, ...] = ()
    """The same for a simulator that does not state its car. It holds only in such simulators, not on a physical car."""

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if self.observe == "pixels" and (self.sequence > 1 or self.recurrent):
            raise ValueError("a policy on pixels is convolutional; set pixels.frames, not sequence or recurrent")
        if self.recurrent and self.sequence == 1:
            raise ValueError("a recurrent policy needs a sequence of 2 or more")
        if self.speedometer and self.observe != "latent":
            raise ValueError("speedometer goes with the latent; rays and lane hold the speed already")
        return self

    @property
    def fits_a_physical_car(self) -> bool:
        """Which has a camera, and no other sense."""
        by_camera = self.observe in ("latent", "pixels") and not self.game
        return by_camera and (not self.speedometer or self.scales_down_to(Car()))

    def allows_for(self, world: WorldInfo) -> frozenset[str]:
        """The measurements of this world's car that it learned by driving, and that must not change a command again."""
        return world.measured & {*self.unmeasured, *(self.guessed if world.guessed else ())}

    def scales_down_to(self, car: Car) -> bool:
        """Whether it drives by its camera, and `car` is a scale model of the one that it learned on."""
        return self.observe in ("latent", "pixels") and self.car is not None and scale_of(car, self.car) < 1

    @property
    def stack(self) -> int | None:
        """How many moments its input holds, or None if that has no axis for time."""
        return self.pixels.frames if self.observe == "pixels" else self.sequence if self.sequence > 1 else None

    @property
    def output_size(self) -> int:
        return len(self.actions.table()) if self.actions.discrete else ACTION_SIZE

    def sense(self, encoder: Encoder | None) -> Sense:
        if self.observe == "pixels":
            return PixelSense(self.pixels)
        if self.observe != "latent":
            return RaySense() if self.observe == "rays" else LaneSense(self.cars_ahead)
        if encoder is None:
            raise KiangError("it observes a latent, but holds no encoder")
        return LatentSense(encoder)

    def input_size(self, encoder: Encoder | None) -> int:
        """Of one moment, where that is not a picture: what it senses, then its past commands, then any speed."""
        return self.sense(encoder).shape[0] + ACTION_SIZE * self.history + self.speedometer

    def input_shape(self, encoder: Encoder | None) -> tuple[int, ...]:
        moment = self.pixels.shape if self.observe == "pixels" else (self.input_size(encoder),)
        return (self.stack, *moment) if self.stack else moment
