"""What PID and MPC share: finding the lane, foreseeing the car, choosing speeds, and the pilot's file."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from controllers.lookout import LEAST_CONFIDENCE, Lookout
from controllers.tracking.gains import UNUSED, Gains, Source, TrackingSettings
from controllers.tracking.lane import Lane
from controllers.tracking.model import CarModel, Forecast, Reckoner
from controllers.tracking.offset_observer import OffsetObserver
from srl.encoder import Encoder
from vehicle.bundle import Bundle
from vehicle.camera import Camera
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.pilot import Percept, StoredPilot
from vehicle.world import THROTTLE, Observation, WorldInfo

ENCODER_DELAY = 0.01
"""Seconds allowed for the encoder on a Raspberry Pi, which a car's measured delay leaves out."""
_LONGEST_STEP = 0.25  # seconds; a longer gap is a pause
_HOBBY_WHEELBASE = 0.6  # at most
_BRAKES_USED = 0.9
_LOWEST_CAMERA, _HIGHEST_CAMERA = 0.5, 1.5  # times the usual height
_FAR_OFF = 1.0  # as doubt


class Situation(NamedTuple):
    """All that a control law is given."""

    lane: Lane
    car: Forecast
    along: np.ndarray
    """Where on the lane the forecast car is."""
    speeds: np.ndarray
    """To aim for, at each of the lane's points."""
    first: np.ndarray
    elapsed: np.ndarray
    obeyed: np.ndarray
    """Whether the last steering and throttle reached the wheels unchanged [cars, 2]."""


def behind_an_encoder(car: Car) -> Car:
    return car.model_copy(update={"delay": car.delay + ENCODER_DELAY})


class TrackingPilot(StoredPilot):
    settings_type: ClassVar[type[TrackingSettings]]
    search_work: ClassVar = ((8, 24), (6, 5))
    """The rounds, and episodes for each candidate, that tune it in under a minute: by telemetry, and by the camera."""

    def __init__(self, settings: TrackingSettings, encoder: Encoder, made: dict[str, Any] | None = None) -> None:
        if not encoder.shape.lane_size:
            raise KiangError("its encoder finds no lane, as it never learned from the simulator")
        self.settings, self.encoder, self.made = settings, encoder, made or {}
        self.view = None if settings.lane == "telemetry" else encoder.shape.view
        self.prefers_telemetry = settings.lane != "camera"
        self._candidates: Gains | None = None
        self.start(WorldInfo("unknown"))

    @classmethod
    def unpack(cls, bundle: Bundle) -> Self:
        settings = cls.settings_type.parse(bundle.manifest.get("settings", {}), "settings")
        return cls(settings, Encoder.unpack(bundle), bundle.manifest.get("made", {}))

    def pack(self) -> Bundle:
        _, manifest, graphs = self.encoder.pack()
        return Bundle("pilot", {"settings": self.settings.model_dump(), **manifest}, graphs)

    def changed(self, overrides: Sequence[str]) -> Self:
        """A copy with assignments such as `camera.top_speed=0.5`."""
        bundle = self.pack()
        made = {} if overrides else dict(self.made)
        bundle.manifest.update(settings=self.settings.overridden(overrides).model_dump(), made=made)
        return self.unpack(bundle)

    def gains(self) -> dict[str, float]:
        return self.settings.gains(self.source).model_dump(exclude=UNUSED[self.source])

    def scale_gain(self, name: str, factor: float) -> None:
        source, gains = self.source, self.settings.gains(self.source)
        low, high = gains.bounds(name)
        value = getattr(gains, name) * factor or (high / 100 if factor > 1 else 0)
        value = min(max(float(f"{value:.3g}") if value >= high / 2000 else 0, low), high)
        self.settings = self.settings.model_copy(update={source: gains.model_copy(update={name: value})})
        self.made = {}

    def try_out(self, gains: Sequence[Gains] | None) -> None:
        """Give each car its own gains, until this is called with None."""
        self._candidates = None
        if gains:
            names = type(gains[0]).model_fields
            columns = {name: np.array([[getattr(each, name)] for each in gains]) for name in names}
            self._candidates = gains[0].model_copy(update=columns)

    def start(self, world: WorldInfo) -> None:
        self._world, self._model = world, CarModel(behind_an_encoder(world.car) if world.physical else world.car)
        self._reckoner = Reckoner(self._model, world.cars)
        self._observer = OffsetObserver(self._model, world.cars)
        self._lookout, self.trouble = Lookout(world.cars), None
        self._time: np.ndarray | None = None
        self._commands = np.zeros((world.cars, 2), np.float32)
        self.source: Source = "camera"
        # A low camera looks like a big track. The encoder sees through half of that, among the heights that it knows.
        height = world.camera.height / Camera().height if world.camera else 1.0
        self._scale = height / min(max(height, _LOWEST_CAMERA), _HIGHEST_CAMERA) ** 0.5

    def source_in(self, observation: Observation) -> Source:
        choice = self.settings.lane
        if choice != "camera" and observation.lane is not None:
            return "telemetry"
        if choice != "camera" and observation.offset is not None:
            can_look_ahead = observation.frame is not None and self._world.car.wheelbase <= _HOBBY_WHEELBASE
            return "camera" if can_look_ahead and choice == "auto" else "offset"
        if choice == "telemetry":
            raise KiangError(f'this pilot has lane = "telemetry", and {self._world.name} reports nothing of the lane')
        return "camera"

    def perceive(self, observation: Observation) -> Percept | None:
        if self.source_in(observation) != "camera":
            return None
        return self.encoder.perceive(observation.need("frame"), self._world)

    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        self.source, self.trouble = self.source_in(observation), None
        gains = self._candidates or self.settings.gains(self.source)
        if self.settings.lane == "camera":
            observation = Observation(observation.time, observation.first, sketch=observation.sketch)
        situation = self._situation(observation, percept, applied, gains)
        commands = np.hstack(self._control(situation, gains)).clip(-1, 1).astype(np.float32)
        if self.settings.lookout and percept and observation.offset is None:
            if percept.confidence is not None:  # until the lookout is sure, a lane out of sight is no reason to hurry
                unseen = ~(percept.confidence >= LEAST_CONFIDENCE)
                commands[unseen, THROTTLE] = np.minimum(commands, applied)[unseen, THROTTLE]
            self.trouble = self._lookout.guard(commands, observation, percept, applied) or self.trouble
        self._commands = commands
        return commands

    @abstractmethod
    def _control(self, situation: Situation, gains: Any) -> tuple[np.ndarray, np.ndarray]:
        """Steering and throttle."""

    def _situation(
        self, observation: Observation, percept: Percept | None, applied: np.ndarray, gains: Gains
    ) -> Situation:
        now, first = observation.time, observation.first | (self._time is None)
        elapsed = np.where(first, 1 / self._world.rate_hz, now - (now if self._time is None else self._time))
        self._time, elapsed, applied = now, elapsed.clip(1e-3, _LONGEST_STEP)[:, None], applied * ~first[:, None]
        car = self._reckoner.forecast(now, first, elapsed, applied, observation.speed, gains.lead)
        lane = self._lane(observation, percept, car, elapsed, gains)
        along = np.abs(car.place) * np.sign(car.place.real)
        along = along + lane.relative(car.place, along).real
        obeyed = np.abs(applied - self._commands) < 0.02
        return Situation(lane, car, along, self._speeds(lane, car, gains), first[:, None], elapsed, obeyed)

    def _lane(
        self, observation: Observation, percept: Percept | None, car: Forecast, elapsed: np.ndarray, gains: Gains
    ) -> Lane:
        if self.source == "telemetry":
            return Lane.through(observation.need("lane") @ [1, 1j], observation.need("half_width")[:, None])
        if observation.offset is None:
            return self._seen(percept)
        offset, half_width = observation.offset[:, None], observation.need("half_width")[:, None]
        inferred = self._observer.lane(offset, half_width, observation.first[:, None], car, elapsed, gains.observer)
        if percept is None or percept.confidence is None:
            return inferred
        seen = self._seen(percept)
        moved = seen._replace(points=seen.points - seen.points[:, :1] - 1j * offset * np.exp(1j * seen.headings[:, :1]))
        return moved.where(
            percept.confidence[:, None] > LEAST_CONFIDENCE,
            inferred._replace(half_width=seen.half_width, doubt=_FAR_OFF),
        )

    def _seen(self, percept: Percept | None) -> Lane:
        assert percept and percept.lane is not None and percept.half_width is not None
        assert percept.lane_error is not None
        half_width = np.maximum(percept.half_width[:, None], 0.2)
        doubt = percept.lane_error[:, None] / half_width
        return Lane.through(self._scale * (percept.lane @ [1, 1j]), self._scale * half_width, doubt)

    def _speeds(self, lane: Lane, car: Forecast, gains: Gains) -> np.ndarray:
        model = self._model
        cornering = np.asarray(gains.cornering * model.grip)
        top = np.asarray(gains.top_speed * model.car.top_speed)
        last = top if self.source == "offset" else np.sqrt(cornering * gains.unseen_radius * model.car.wheelbase)
        braking = np.minimum(gains.braking * model.grip, _BRAKES_USED * model.most_braking(0.7 * car.speed))
        return lane.speeds(gains.cut * lane.half_width, top, last, cornering, braking) / (
            1 + gains.caution * lane.doubt
        )
