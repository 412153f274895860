"""A cascade of PID loops: offset to sideways speed, to sideways acceleration, to steering. One more holds the speed."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from controllers.tracking.gains import Gains, TrackingSettings
from controllers.tracking.pilot import Situation, TrackingPilot
from vehicle.world import STEERING, THROTTLE, WorldInfo

_STEEPEST_APPROACH = 0.7  # the sine of the angle at which the car heads back to the line
_DERIVATIVE_LAG = 0.1
_INTEGRAL_SHARE = 0.3  # of a loop's range
_CRAWL = 1.0  # wheelbases a second


class PidGains(Gains):
    TUNED: ClassVar = (*Gains.TUNED, "position_p", "velocity_p", "acceleration_i", "feed_forward", "preview", "speed_p")

    position_p: float = Field(2.5, ge=0.2, le=12)
    """Sideways m/s asked for, per metre of offset."""
    position_i: float = Field(0.1, ge=0, le=10)
    position_d: float = Field(0.0, ge=0, le=2)
    velocity_p: float = Field(6.0, ge=1, le=25)
    """Sideways m/s² asked for, per m/s of error."""
    velocity_i: float = Field(0.5, ge=0, le=40)
    velocity_d: float = Field(0.0, ge=0, le=2)
    acceleration_p: float = Field(0.0, ge=0, le=0.8)
    acceleration_i: float = Field(25.0, ge=3, le=100)
    """Per second: how quickly the steering closes on the acceleration that is asked for. Less is smoother."""
    feed_forward: float = Field(1.0, ge=0.3, le=1.3)
    """Share of the lane's own curvature that is steered outright."""
    preview: float = Field(0.06, ge=0.01, le=0.4)
    """Seconds early that it steers for a bend."""
    schedule: float = Field(10.0, ge=1, le=50)
    """Wheelbases a second. Below this speed the steering's gains shrink with it, so a slow car does not weave."""
    speed_p: float = Field(6.0, ge=0.5, le=20)
    """m/s² asked for, per m/s too slow."""
    speed_i: float = Field(0.5, ge=0, le=20)
    speed_d: float = Field(0.0, ge=0, le=1)


class PidSettings(TrackingSettings):
    telemetry: PidGains = PidGains()
    camera: PidGains = PidGains(top_speed=0.66, cornering=0.5, cut=1.5, position_p=2.2, velocity_p=5.5)
    offset: PidGains = PidGains(top_speed=0.68, observer=18)


class Loop:
    """One PID loop for each car. Its integral stands still while that would push a clamped output further."""

    def __init__(self, cars: int) -> None:
        self._integral, self._smoothed = np.zeros((2, cars, 1))

    def step(
        self,
        error: np.ndarray,
        gains: tuple[np.ndarray | float, ...],
        limits: tuple[np.ndarray | float, np.ndarray | float],
        now: Situation,
        free: np.ndarray,
        feed_forward: np.ndarray | float = 0.0,
    ) -> np.ndarray:
        """`gains` are P, I and D. `free` is False where something further on holds the output back."""
        (p, i, d), (low, high) = gains, limits
        before = np.where(now.first, error, self._smoothed)
        self._smoothed = before - (error - before) * np.expm1(-now.elapsed / _DERIVATIVE_LAG)
        integral = np.where(now.first, 0, self._integral)
        output = feed_forward + p * error + integral + d * (self._smoothed - before) / now.elapsed
        winding_up = ((output > high) & (error > 0)) | ((output < low) & (error < 0)) | ~free
        most = _INTEGRAL_SHARE * (high - low) / 2
        self._integral = np.minimum(np.maximum(integral + i * error * now.elapsed * ~winding_up, -most), most)
        return np.minimum(np.maximum(output, low), high)


class PidPilot(TrackingPilot):
    kind = "pid"
    settings_type = PidSettings

    def start(self, world: WorldInfo) -> None:
        super().start(world)
        self._position, self._velocity, self._speed = (Loop(world.cars) for _ in range(3))
        self._curvature = np.zeros((world.cars, 1))

    def _control(self, situation: Situation, gains: PidGains) -> tuple[np.ndarray, np.ndarray]:
        curvature = self._steer(situation, gains)
        return self._model.steering(curvature, situation.car.speed), self._throttle(situation, gains, curvature)

    def _steer(self, now: Situation, gains: PidGains) -> np.ndarray:
        lane, car, model = now.lane, now.car, self._model
        wheelbase = model.car.wheelbase
        speed = np.maximum(car.speed, _CRAWL * wheelbase)
        scale = np.minimum(speed / (gains.schedule * wheelbase), 1)
        tightest = np.minimum(model.tightest_curve(speed), 1.2 * model.grip / speed**2)
        free = now.obeyed[:, STEERING, None] & (car.speed >= speed) & (np.abs(self._curvature) < 0.98 * tightest)

        offset = lane.relative(car.place, now.along).imag
        steepest = _STEEPEST_APPROACH * speed
        position = (gains.position_p * scale, gains.position_i * scale**2, gains.position_d)
        wanted_drift = self._position.step(-offset, position, (-steepest, steepest), now, free)

        drift = speed * np.sin((car.heading - lane.sample(lane.headings, now.along)).clip(-np.pi / 2, np.pi / 2))
        bend = lane.curvature(now.along + gains.preview * speed, gains.cut * lane.half_width)
        velocity = (gains.velocity_p * scale, gains.velocity_i * scale**2, gains.velocity_d)
        most = tightest * speed**2
        following = gains.feed_forward * bend * speed**2
        wanted = self._velocity.step(wanted_drift - drift, velocity, (-most, most), now, free, following)

        # The innermost loop's integral is the steering itself, so it starts from wherever the wheels were sent.
        held = np.where(now.obeyed[:, STEERING, None] & ~now.first, self._curvature, car.curvature)
        error = wanted / speed**2 - held
        self._curvature = held - error * np.expm1(-gains.acceleration_i * now.elapsed)
        return np.minimum(np.maximum(self._curvature + gains.acceleration_p * error, -tightest), tightest)

    def _throttle(self, now: Situation, gains: PidGains, curvature: np.ndarray) -> np.ndarray:
        speed, model = now.car.speed, self._model
        # Looking ahead by the loop's own lag makes it brake on time.
        wanted = now.lane.sample(now.speeds, now.along + speed / gains.speed_p * np.array([0.0, 1.0]))
        held = np.sqrt(np.maximum(gains.cornering, 1) * model.grip / np.maximum(np.abs(curvature), 1e-9))
        error = np.minimum(wanted.min(axis=1, keepdims=True), held) - speed
        limits = (-model.most_braking(speed), model.most_acceleration(speed))
        loop = (gains.speed_p, gains.speed_i, gains.speed_d)
        acceleration = self._speed.step(error, loop, limits, now, now.obeyed[:, THROTTLE, None])
        return model.throttle(acceleration, speed, gains.dead_zone)
