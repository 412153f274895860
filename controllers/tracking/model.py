"""What PID and MPC expect of the car: the commands for a wanted motion, and where earlier commands will take it."""

import math
from typing import NamedTuple

import numpy as np

from controllers.history import CommandHistory
from vehicle.car import Car
from vehicle.path import GRAVITY
from vehicle.world import STEERING, THROTTLE

_SLIP, _UNDERSTEER = 0.07, 0.025  # radians of slip at the rear, and more at the front, when cornering at the limit
_TRACTION = 0.8  # share of the grip that driving or braking can take
_PRIOR_TURN, _REMEMBERED_TURN, _MOST_GAIN_ERROR = 0.3, 6.0, 0.3  # radians, radians, and a share
_BEAT = 0.05
_LONGEST_LEAD = 0.4  # beyond the car's own delay and servo


class CarModel:
    """A kinematic bicycle that understeers a little, and a motor with a first-order lag."""

    def __init__(self, car: Car) -> None:
        self.car = car
        self.grip = car.grip * GRAVITY
        self._lock = math.radians(car.full_lock_deg)
        self.longest_latency = car.delay + car.servo_lag + _LONGEST_LEAD
        self.steering_gain: np.ndarray | float = 1.0
        """How much more sharply each car has been seen to turn than its measurements say."""

    def tightest_curve(self, speed: np.ndarray) -> np.ndarray:
        """The curvature at full lock, if the tyres held."""
        return math.tan(self._lock) / self._length(speed)

    def curvature(self, steering: np.ndarray, speed: np.ndarray) -> np.ndarray:
        angle = -np.minimum(np.maximum(steering + self.car.steering_trim, -1), 1) * self._lock
        held = self.grip / np.maximum(speed**2, 1e-6)
        return np.minimum(np.maximum(np.tan(angle) / self._length(speed), -held), held)

    def steering(self, curvature: np.ndarray, speed: np.ndarray) -> np.ndarray:
        return -np.arctan(curvature * self._length(speed)) / self._lock - self.car.steering_trim

    def yaw_lag(self, speed: np.ndarray) -> np.ndarray:
        """Seconds that the tyres take to build up their force."""
        return speed * (_SLIP / self.grip)

    def pivot(self, speed: np.ndarray) -> np.ndarray:
        """Metres ahead of the wheelbase's middle of the point that moves straight ahead: the rear axle, when slow."""
        return speed * self.yaw_lag(speed) - self.car.wheelbase / 2

    def most_acceleration(self, speed: np.ndarray) -> np.ndarray:
        spare = np.maximum(self.car.top_speed - speed, 0)
        return np.minimum(spare / max(self.car.motor_lag, _BEAT), _TRACTION * self.grip)

    def most_braking(self, speed: np.ndarray) -> np.ndarray:
        return np.minimum(self.car.braking + speed / self._coasting_lag, _TRACTION * self.grip)

    def speed_after(self, speed: np.ndarray, throttle: np.ndarray, seconds: np.ndarray | float) -> np.ndarray:
        car = self.car
        effort = np.maximum(np.abs(throttle) - car.dead_band, 0) / (1 - car.dead_band)
        shortfall = np.where(throttle > 0, effort, 0) * car.top_speed - speed
        lag = np.where(shortfall > 0, max(car.motor_lag, _BEAT), self._coasting_lag)
        change = -shortfall * np.expm1(-seconds / lag) - np.where(throttle < 0, effort, 0) * car.braking * seconds
        most = _TRACTION * self.grip * seconds
        return np.maximum(speed + np.minimum(np.maximum(change, -most), most), 0)

    def throttle(self, acceleration: np.ndarray, speed: np.ndarray, dead_zone: np.ndarray | float) -> np.ndarray:
        """It steps over the ESC's dead band, and coasts rather than use less than `dead_zone` of the brake."""
        car = self.car
        settled = speed + acceleration * np.where(acceleration > 0, max(car.motor_lag, _BEAT), self._coasting_lag)
        effort = np.where(settled > 0, settled / car.top_speed, settled / self._coasting_lag / car.braking)
        effort = np.where((effort < 0) & (effort > -dead_zone), 0, effort)
        return np.sign(effort) * car.dead_band + effort * (1 - car.dead_band)

    def _length(self, speed: np.ndarray) -> np.ndarray:
        return (self.car.wheelbase + speed**2 * (_UNDERSTEER / self.grip)) / self.steering_gain

    @property
    def _coasting_lag(self) -> float:
        return self.car.coasting * max(self.car.motor_lag, _BEAT)


class Forecast(NamedTuple):
    """The car when the next command takes hold, in the frame that it has now."""

    place: np.ndarray
    """Of its pivot."""
    heading: np.ndarray
    speed: np.ndarray
    curvature: np.ndarray
    """What the last command asked for."""
    present_curvature: np.ndarray
    """What the wheels have been asking for since the last frame."""


class Reckoner:
    """Compensates for delay by driving the model through the commands that are still on their way."""

    def __init__(self, model: CarModel, cars: int) -> None:
        self._model = model
        self._ages = _BEAT * np.arange(math.ceil(model.longest_latency / _BEAT))
        self._history = CommandHistory(cars, len(self._ages), 1 / _BEAT)
        self._speed = np.zeros((cars, 1))

    def forecast(
        self,
        time: np.ndarray,
        first: np.ndarray,
        elapsed: np.ndarray,
        applied: np.ndarray,
        speed: np.ndarray | None,
        lead: np.ndarray | float,
    ) -> Forecast:
        """With no `speed`, the model's own is used. `lead` is any latency beyond the car's."""
        model, car = self._model, self._model.car
        sent = self._history.update(time, first, applied)
        if speed is None:
            speed = np.where(first[:, None], 0, model.speed_after(self._speed, applied[:, THROTTLE, None], elapsed))
        else:
            speed = np.maximum(speed[:, None], 0)
            for beat in reversed(np.flatnonzero(self._ages < car.delay)):
                seconds = min(car.delay - self._ages[beat], _BEAT)
                speed = model.speed_after(speed, sent[:, beat, THROTTLE, None], seconds)
        self._speed = speed

        latency = car.delay + car.servo_lag + model.yaw_lag(speed) + lead
        strides = (speed * np.minimum(np.maximum(latency - self._ages, 0), _BEAT))[:, ::-1]
        curvatures = model.curvature(sent[..., STEERING], speed)
        turns = strides * curvatures[:, ::-1]
        headings = np.cumsum(turns, axis=1)
        place = model.pivot(speed) + (strides * np.exp(1j * (headings - turns / 2))).sum(axis=1, keepdims=True)
        nearness = np.maximum(1 - abs(car.delay + car.servo_lag - self._ages) / _BEAT, 0)
        present = (nearness * curvatures).sum(axis=1, keepdims=True)
        return Forecast(place, headings[:, -1:], speed, model.curvature(applied[:, STEERING, None], speed), present)


class SteeringGauge:
    """Keeps the model's `steering_gain` at the ratio of the turns that the car made to those that were asked of it."""

    def __init__(self, model: CarModel, cars: int) -> None:
        self._model = model
        self._heading, self._made, self._asked = np.zeros((3, cars, 1))

    def watch(self, heading: np.ndarray, first: np.ndarray, car: Forecast, elapsed: np.ndarray) -> None:
        asked = car.present_curvature / self._model.steering_gain * car.speed * elapsed
        made, self._heading = np.angle(np.exp(1j * (heading - self._heading))), heading
        kept = np.exp(-np.abs(asked) / _REMEMBERED_TURN)
        self._made = np.where(first, 0, kept * self._made + made * np.sign(asked))
        self._asked = np.where(first, 0, kept * self._asked + np.abs(asked))
        ratio = (self._made + _PRIOR_TURN) / (self._asked + _PRIOR_TURN)
        self._model.steering_gain = ratio.clip(1 - _MOST_GAIN_ERROR, 1 + _MOST_GAIN_ERROR)
