"""Fits the settings of `Car` to a drive, and says which of them the drive cannot tell."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from calibration.drive_log import DriveLog
from calibration.least_squares import Fit, Unknown, fit, scatter_of
from calibration.motion import CAMERA, Motion, motion_of
from vehicle.camera import Camera
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.path import GRAVITY
from vehicle.world import STEERING, THROTTLE

_LEAST_STEPS = 60
_TICK = 0.005
_SETTLING_SECONDS = 0.5  # after a break, the commands from before it are still acting
_CATCHING_UP_SECONDS = 1.5
_LEAST_EXPLAINED = 0.7
_CRAWL = 0.25  # of the usual speed; below it, a turn is mostly noise
_GRIPPING = 0.5 * GRAVITY
_SCALED_BY_THE_LENS = ("top_speed", "full_lock_deg")


class Curve(NamedTuple):
    """For the plot."""

    title: str
    measured: np.ndarray
    fitted: np.ndarray


@dataclass
class Dynamics:
    motion: Motion
    values: dict[str, float] = field(default_factory=dict)
    """By their names in `Car`."""
    errors: dict[str, float] = field(default_factory=dict)
    """Their standard errors, from the noise alone."""
    untold: dict[str, str] = field(default_factory=dict)
    """Why each of the others cannot be told."""
    curves: list[Curve] = field(default_factory=list)
    wheelbase: float = math.nan
    """The one that `full_lock_deg` goes with. A drive shows only the curve that the two make together."""

    @property
    def steering_gain(self) -> float | None:
        """The path's curvature for each unit of steering command, in 1/m, near straight ahead."""
        lock = self.values.get("full_lock_deg")
        return None if lock is None else math.radians(lock) / self.wheelbase

    @property
    def settings(self) -> dict[str, float]:
        """For [dynamics], with no more digits than mean something."""
        values = self.values | ({"wheelbase": self.wheelbase} if "full_lock_deg" in self.values else {})
        return {name: round(values[name], 2 if values[name] > 1 else 3) for name in Car.model_fields if name in values}

    def tell(self, doubt: str, **found: tuple[float, float, float]) -> None:
        """Each is (value, error, the most error that is of use). They stand or fall together."""
        if all(error <= most for _, error, most in found.values()):
            for name, (value, error, _) in found.items():
                self.values[name], self.errors[name] = float(value), float(error)
        else:
            self.untold |= dict.fromkeys(found, doubt)


def measure_dynamics(log: DriveLog, camera: Camera | None, car: Car, wheelbase: float | None = None) -> Dynamics:
    """`camera` is None unless it is known. `car` is what was believed so far, and `wheelbase` is certain."""
    if len(log.time) <= _LEAST_STEPS:
        raise KiangError(f"a drive of {len(log.time)} frames is too short to measure; drive for 20 s or more")
    found = Dynamics(motion_of(log, camera or Camera()))
    if wheelbase is None:
        _find_wheelbase(found)
    found.wheelbase = wheelbase or found.values.get("wheelbase", car.wheelbase)
    delay = _find_steering(found, log, found.wheelbase)
    _find_throttle(found, log, car.delay if delay is None else delay)
    sources = (found.motion.speed_from, found.motion.turning_from)
    for name, source in zip(_SCALED_BY_THE_LENS, sources, strict=True):
        if camera is None and source == CAMERA and name in found.values:
            del found.errors[name], found.values[name]
            found.untold[name] = (
                "the floor shows lengths only to a known camera; run `kiang calibrate camera` first, "
                "or set height, pitch_deg and fov_deg in [lens]"
            )
    return found


def _find_wheelbase(found: Dynamics) -> None:
    """The middle of a turning car moves sideways by half the wheelbase per radian, less what its tyres slip."""
    motion = found.motion
    known = np.isfinite(motion.side_speed)
    speed, yaw_rate, side = motion.speed[known], motion.yaw_rate[known], motion.side_speed[known]
    if len(side) < _LEAST_STEPS:
        return
    result = fit(lambda x: yaw_rate * (x[0] / 2 - x[1] * speed**2) - side, [Unknown(0.2, 0, 7), Unknown(0, 0, 0.2)])
    if 0.05 < result.values[0] < 6 and result.errors[0] < 0.03 * result.values[0]:
        found.values["wheelbase"], found.errors["wheelbase"] = float(result.values[0]), float(result.errors[0])


def _find_steering(found: Dynamics, log: DriveLog, wheelbase: float) -> float | None:
    """A delayed, lagging servo turns a bicycle that understeers. Returns the delay, if the drive tells it."""
    motion, names = found.motion, ("full_lock_deg", "steering_trim", "delay", "servo_lag")
    speed, yaw_rate = motion.speed, motion.yaw_rate
    usable = np.isfinite(speed + yaw_rate) & _settled(log, log.first) & (np.abs(speed * yaw_rate) < _GRIPPING)
    usable &= speed > max(_CRAWL * np.median(speed[usable]), 0.05) if usable.any() else False
    if usable.sum() < _LEAST_STEPS:
        found.untold |= dict.fromkeys(names, _unseen(motion.turning_from))
        return None
    commands, usual_speed = _Held(log, STEERING), np.median(speed[usable])

    def turning(x: np.ndarray) -> np.ndarray:
        lock, trim, delay, lag, understeer = x
        curve = np.tan(-np.radians(lock) * commands.means(delay, lag, trim)) / wheelbase
        return speed * curve / (1 + understeer * (speed / usual_speed) ** 2)

    shape = [Unknown(20, 1.5, 50), Unknown(0, -0.5, 0.5), None, Unknown(0.06, 0, 1), Unknown(0, 0, 0.5)]
    result = min(
        (
            fit(lambda x: (turning(x) - yaw_rate)[usable], [each or Unknown(delay, 0, 0.5) for each in shape])
            for delay in (0.05, 0.2, 0.35)
        ),
        key=lambda result: result.scatter,
    )
    found.curves.append(Curve("Turning (rad/s)", np.where(usable, yaw_rate, np.nan), turning(result.values)))
    if not _explains(result, yaw_rate[usable]):
        found.untold |= dict.fromkeys(names, "the car's turning does not follow its steering; weave it left and right")
        return None
    (lock, trim, delay, lag, _), errors = result.values, result.errors
    found.tell(
        "the steering was too even; weave the car left and right, at different speeds",
        full_lock_deg=(lock, errors[0], 0.07 * lock * (1.5 < lock < 50)),
        steering_trim=(trim, errors[1], 0.02),
    )
    found.tell(
        "the steering never changed sharply; flick it left and right",
        delay=(delay, errors[2], 0.02),
        servo_lag=(lag, errors[3], 0.02 + 0.2 * lag),
    )
    return found.values.get("delay")


def _find_throttle(found: Dynamics, log: DriveLog, delay: float) -> None:
    """The speed closes on what the throttle asks for: at one rate from below, and at another when coasting."""
    speed, names = found.motion.speed, ("top_speed", "dead_band", "motor_lag", "coasting")
    backwards = log.commands[:, THROTTLE] < 0  # one ESC brakes, and another reverses
    usable = np.isfinite(speed) & _settled(log, backwards) & (speed > 0)
    if usable.sum() < _LEAST_STEPS or np.percentile(speed[usable], 90) < 0.05:
        braking = "the throttle was mostly below zero; drive forwards, and leave the brake alone"
        found.untold |= dict.fromkeys(names, braking if backwards.mean() > 0.3 else _unseen(found.motion.speed_from))
        return
    # After each break the model starts from the first speed that was measured, unless it has had time to find its own.
    stretch = np.cumsum(log.first | backwards)[:-1][usable]
    restarts = np.full(len(speed), np.nan)
    starts = np.flatnonzero(usable)[np.diff(stretch, prepend=-1) > 0]
    starts = starts[~_settled(log, log.first | backwards, _CATCHING_UP_SECONDS)[starts]]
    restarts[starts], usable[starts] = speed[starts], False
    commands, seconds = _Held(log, THROTTLE), np.diff(log.time)
    steered = _Held(log, STEERING).means(delay, 0.1) ** 2  # turned wheels scrub

    def driving(x: np.ndarray) -> np.ndarray:
        top_speed, dead_band, lag, coasting, slack, scrub = x
        wanted = top_speed * np.maximum(commands.means(delay, slack) - dead_band, 0) / (1 - dead_band)
        wanted /= 1 + scrub * steered
        speeds, now = [], 0.0
        steps = (wanted, np.exp(-seconds / lag), np.exp(-seconds / lag / coasting), restarts)
        for goal, rising, falling, restart in zip(*(column.tolist() for column in steps), strict=True):
            then, now = now, goal + (now - goal) * (rising if goal > now else falling)
            if not math.isnan(restart):
                then = now = restart
            speeds.append((then + now) / 2)
        return np.array(speeds)

    guess = np.clip(np.median(speed[usable]) / max(np.median(log.commands[:-1, THROTTLE][usable]), 0.05), 0.3, 100)
    unknowns = [
        Unknown(guess, 0.11, min(8 * guess, 120)),
        Unknown(0.02, 0, 0.8),
        Unknown(0.5, 0.02, 30),
        Unknown(1.5, 0.3, 8),
        Unknown(0.03, 0, 0.5),
        Unknown(0.05, 0, 1),
    ]
    result = fit(lambda x: (driving(x) - speed)[usable], unknowns)
    found.curves.append(Curve("Speed (m/s)", np.where(usable, speed, np.nan), driving(result.values)))
    if not _explains(result, speed[usable]):
        found.untold |= dict.fromkeys(
            names, "the car's speed does not follow its throttle; hold several throttles in turn"
        )
        return
    (top_speed, dead_band, lag, coasting, slack, _), errors = result.values, result.errors
    doubt = "the throttle was too even; hold a low, a middling and a high one in turn, for a second or two each"
    found.tell(doubt, top_speed=(top_speed, errors[0], 0.07 * top_speed), dead_band=(dead_band, errors[1], 0.03))
    both = np.ix_([2, 4], [2, 4])  # the two lags trade off, and only their sum is wanted
    found.tell(doubt, motor_lag=(min(lag + slack, 30), abs(result.covariance[both].sum()) ** 0.5, 0.03 + 0.2 * lag))
    ratio = (lag * coasting + slack) / (lag + slack)  # the slack holds back a fall as much as a rise
    slopes = np.array([0, 0, coasting - ratio, lag, 1 - ratio, 0]) / (lag + slack)
    found.tell(
        "the car never slowed down for long; ease off the throttle from a good speed, several times",
        coasting=(ratio, abs(slopes @ result.covariance @ slopes) ** 0.5, 0.2 * ratio * ("motor_lag" in found.values)),
    )


class _Held:
    """One axis of the commands, each held until the next, on a fine and even clock with the breaks cut short."""

    def __init__(self, log: DriveLog, axis: int) -> None:
        self._time = np.cumsum(np.minimum(np.diff(log.time, prepend=log.time[0]), _SETTLING_SECONDS).clip(1e-6))
        self._ticks = np.arange(0, self._time[-1] + 2 * _TICK, _TICK)
        area = np.cumsum(np.diff(self._time) * log.commands[:-1, axis])
        self._held = np.diff(np.interp(self._ticks, self._time, [0, *area])) / _TICK
        self._size = 1 << (len(self._held) + round(8 / _TICK)).bit_length()
        self._spectrum = np.fft.rfft(self._held, self._size)
        self._step_back = np.exp(-2j * np.pi * np.fft.rfftfreq(self._size))

    def means(self, delay: float, lag: float, trim: float = 0.0) -> np.ndarray:
        """Over each step between frames, once delayed and put through a first-order lag."""
        kept = lag / (lag + _TICK)
        lagged = np.fft.irfft(self._spectrum * (1 - kept) / (1 - kept * self._step_back))[: len(self._held)]
        area = np.interp(self._time - delay, self._ticks, np.concatenate([[0], np.cumsum(lagged) * _TICK]))
        return np.clip(np.diff(area) / np.diff(self._time) + trim, -1, 1)


def _settled(log: DriveLog, breaks: np.ndarray, seconds: float = _SETTLING_SECONDS) -> np.ndarray:
    """The steps that begin well after the latest break."""
    return (log.time - np.maximum.accumulate(np.where(breaks, log.time, -np.inf)) >= seconds)[:-1]


def _explains(result: Fit, measured: np.ndarray) -> bool:
    return 1 - (result.scatter / scatter_of(measured - np.median(measured))) ** 2 > _LEAST_EXPLAINED


def _unseen(source: str) -> str:
    if source == CAMERA:
        return "the floor was hardly seen to move; drive for longer, in good light, over a floor with a pattern"
    return "the car hardly moved; drive it for longer, or with more throttle"
