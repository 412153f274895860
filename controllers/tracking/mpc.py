"""Nonlinear model predictive control along the lane, or along a racing line."""

import math
import time
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from controllers.tracking.gains import Gains, TrackingSettings
from controllers.tracking.known_line import KnownLine, LineFollower
from controllers.tracking.lane import Lane
from controllers.tracking.model import Forecast, SteeringGauge
from controllers.tracking.mpc_problem import STAGES, Problem, predict, solve
from controllers.tracking.pilot import Situation, TrackingPilot
from vehicle.bundle import Bundle
from vehicle.pilot import Percept
from vehicle.world import Observation, WorldInfo

_SHORTEST_STEP, _LONGEST_STEP = 0.03, 0.1
_LEAST_POWER, _LEAST_BRAKING = 0.2, 0.4  # shares of the grip that cornering always leaves
_STAGE = np.arange(STAGES)
_MOST_UNSOLVED_SECONDS = 0.5
_PURSUIT_SECONDS, _PURSUIT_WHEELBASES = 0.3, 3.0


class MpcGains(Gains):
    """A weight multiplies an error before it is squared. The cross-track error, in half widths, has the weight 1."""

    TUNED: ClassVar = (*Gains.TUNED, "edge", "heading", "steering", "steering_rate", "speed", "grip_limit")

    edge: float = Field(6.0, ge=0.1, le=30)
    """Of the cross-track error cubed, which keeps the car off the lane's edges."""
    heading: float = Field(0.6, ge=0.03, le=10)
    """Of the heading error, in radians."""
    steering: float = Field(0.25, ge=0.01, le=3)
    """Of the steering, as a share of what the lock and the grip allow. More cuts corners."""
    steering_rate: float = Field(0.08, ge=0.005, le=1)
    """Of its change per second."""
    steering_acceleration: float = Field(0.002, ge=0, le=0.1)
    """Of the change of that."""
    speed: float = Field(3.0, ge=0.5, le=50)
    """Of the speed's error, as a share of the top speed."""
    throttle: float = Field(0.1, ge=0.01, le=3)
    """Of the acceleration, as a share of the grip."""
    grip_limit: float = Field(0.8, ge=0.3, le=2)
    """No plan corners harder than this share of the grip."""


class MpcSettings(TrackingSettings):
    telemetry: MpcGains = MpcGains(cornering=0.95, edge=7)
    camera: MpcGains = MpcGains(
        top_speed=0.78,
        cornering=0.7,
        braking=0.37,
        caution=0.3,
        edge=8,
        heading=0.36,
        steering_rate=0.12,
        grip_limit=0.62,
    )
    offset: MpcGains = MpcGains(top_speed=0.6)
    deadline: float = Field(0.03, gt=0, le=1)
    """Seconds of processor time that a car's solve may take, in a world that does not wait."""


class MpcPilot(TrackingPilot):
    """If a solve fails or is late, it steers at a point on the lane and slows."""

    kind = "mpc"
    settings_type = MpcSettings
    search_work: ClassVar = ((8, 8), (6, 3))
    settings: MpcSettings
    counts: dict[str, int]
    line: KnownLine | None = None
    """Followed in place of the lane, on the track that it was made for."""

    @classmethod
    def unpack(cls, bundle: Bundle) -> Self:
        pilot = super().unpack(bundle)
        if line := bundle.manifest.get("line"):
            pilot.line = KnownLine.parse(line, "line")
        return pilot

    def pack(self) -> Bundle:
        bundle = super().pack()
        if self.line:
            bundle.manifest["line"] = self.line.model_dump()
        return bundle

    def start(self, world: WorldInfo) -> None:
        super().start(world)
        self.counts = {"failed_solves": 0, "late_solves": 0}
        self._path = np.zeros(STAGES, complex)
        self._follower = LineFollower(self.line, world) if self.line else None
        self._gauge = SteeringGauge(self._model, world.cars)
        self._plan, self._step = np.zeros((world.cars, 2 * STAGES)), np.full((world.cars, 1), _LONGEST_STEP)
        self._cold = np.ones((world.cars, 1), bool)
        self._unsolved_seconds = 0.0
        self._last_curvature = np.zeros((world.cars, 1))

    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        commands = super().decide(observation, percept, applied)
        if observation.sketch is not None:
            observation.sketch.append(np.column_stack([self._path.real, self._path.imag]))
        return commands

    def _lane(
        self, observation: Observation, percept: Percept | None, car: Forecast, elapsed: np.ndarray, gains: Gains
    ) -> Lane:
        lane = super()._lane(observation, percept, car, elapsed, gains)
        if not self._follower:
            return lane
        if observation.pose is not None:  # a line by the lane's edge leaves no room for a wrong steering gain
            self._gauge.watch(observation.pose[:, 2:], observation.first[:, None], car, elapsed)
        return self._follower.lane(observation, lane)

    def _control(self, situation: Situation, gains: MpcGains) -> tuple[np.ndarray, np.ndarray]:
        car, model = situation.car, self._model
        problem, guess = self._pose_problem(situation, gains)
        patience = math.inf if self._world.waits else self.settings.deadline * len(guess)
        deadline = time.thread_time() + patience
        plan, solved = solve(problem, guess, deadline)
        late = time.thread_time() > deadline
        self.counts["failed_solves"] += int((~solved).sum())
        self.counts["late_solves"] += int(solved.sum()) * late
        self._plan, self._step, self._cold = np.where(solved[:, None], plan, 0), problem.step, ~solved[:, None]
        self._unsolved_seconds = self._unsolved_seconds + situation.elapsed[0, 0] if late or not solved[0] else 0.0
        if self._unsolved_seconds > _MOST_UNSOLVED_SECONDS:
            self.trouble = f"MPC's solves keep {'coming too late: this computer is too slow' if late else 'failing'}"
        if late or not solved.all():
            plan = np.where(self._cold | late, self._pursuit(situation, problem), plan)

        planned = predict(problem.speed[:1], problem.step[:1], plan[:1]).places[0]
        self._path = car.place[0] + planned * np.exp(1j * car.heading[0])
        throttle = model.throttle(plan[:, STAGES, None], car.speed, gains.dead_zone)
        return model.steering(plan[:, :1], car.speed), throttle

    def _pursuit(self, now: Situation, problem: Problem) -> np.ndarray:
        """A plan by pure pursuit (Coulter, 1992), which slows at least gently."""
        car, model = now.car, self._model
        reach = np.maximum(_PURSUIT_SECONDS * car.speed, _PURSUIT_WHEELBASES * model.car.wheelbase)
        goal = (now.lane.at(now.along + reach)[0] - car.place) * np.exp(-1j * car.heading)
        needed = (problem.speeds[:, :1] - car.speed) / problem.step
        brakes = model.most_braking(car.speed)
        slowing = np.maximum(np.fmin(needed, -0.2 * brakes), -np.minimum(brakes, car.speed / _LONGEST_STEP))
        return np.hstack([np.nan_to_num(2 * goal.imag / np.abs(goal) ** 2), slowing]).repeat(STAGES, axis=1)

    def _pose_problem(self, now: Situation, gains: Any) -> tuple[Problem, np.ndarray]:
        """The problem, and the plan to start from. The horizon spans as much of the lane as is known."""
        lane, car, model = now.lane, now.car, self._model
        pace = np.maximum((car.speed + now.speeds.mean(axis=1, keepdims=True)) / 2, 1e-3)
        step = ((lane.length - now.along) / (STAGES * pace)).clip(_SHORTEST_STEP, _LONGEST_STEP)
        window = gains.cut * lane.half_width
        guess = self._warm_start(now, step, window)
        motion = predict(car.speed, step, guess)
        turned = np.exp(1j * car.heading)
        along = now.along + (motion.speeds * step).cumsum(axis=1)
        slip = lane.relative(car.place + motion.places * turned, along).real
        along = along + np.minimum(np.maximum(slip, -lane.half_width), lane.half_width)
        points, headings = lane.at(along)

        speeds = np.maximum(motion.speeds, 0)
        tightest, power = model.tightest_curve(speeds), model.most_acceleration(speeds)
        usable = np.minimum(tightest, model.grip / np.maximum(speeds**2, 1e-6))
        brakes = np.minimum(model.most_braking(speeds), (speeds + 1e-3) / step)
        # The tyres' grip is shared: what the last plan spent on cornering is not there for the pedals.
        cornering = (speeds**2 * guess[:, :STAGES] / model.grip) ** 2
        power = np.minimum(power, model.grip * np.sqrt(np.maximum(gains.grip_limit**2 - cornering, _LEAST_POWER**2)))
        brakes = np.minimum(brakes, model.grip * np.sqrt(np.maximum(1 - cornering, _LEAST_BRAKING**2)))
        reachable = car.speed + (power * step).cumsum(axis=1) * 1.2
        smoothness = (gains.steering, gains.steering_rate / step, gains.steering_acceleration / step**2)
        trend = np.where(now.first, 0, car.curvature - self._last_curvature) * step / now.elapsed
        self._last_curvature = car.curvature
        every = np.ones_like(step)
        problem = Problem(
            speed=car.speed,
            step=step,
            earlier=np.hstack([car.curvature - trend, car.curvature]),
            points=(points - car.place) / turned,
            headings=headings - car.heading,
            bends=lane.curvature(along, window),
            speeds=np.minimum(lane.sample(now.speeds, along), reachable),
            offset_weight=1 / lane.half_width,
            edge_weight=gains.edge / lane.half_width**3,
            heading_weight=gains.heading * every,
            speed_weight=gains.speed / model.car.top_speed * every,
            steering_weights=np.hstack([weight / usable for weight in smoothness]),
            acceleration_weight=gains.throttle / model.grip * every,
            low=np.hstack([-tightest, -brakes]),
            high=np.hstack([tightest, power]),
            grip=gains.grip_limit * model.grip * every,
        )
        return problem, np.minimum(np.maximum(guess, problem.low), problem.high)

    def _warm_start(self, now: Situation, step: np.ndarray, window: np.ndarray) -> np.ndarray:
        """The last plan, moved on in time. Without one, the lane's own bends, at the speed of its slowest."""
        stages = np.minimum((now.elapsed + step * (_STAGE + 0.5)) / self._step - 0.5, STAGES - 1).clip(0)
        rows = STAGES * np.arange(2 * len(step)).reshape(-1, 2, 1)
        guess = np.interp(rows + stages[:, None], np.arange(self._plan.size), self._plan.ravel()).reshape(len(step), -1)
        if (cold := self._cold | now.first).any():
            reach = self._model.grip / 2 * step * np.arange(STAGES + 1)
            speeds = now.car.speed + (now.speeds.min(axis=1, keepdims=True) - now.car.speed).clip(-reach, reach)
            bends = now.lane.curvature(now.along + (speeds[:, :-1] * step).cumsum(axis=1), window)
            guess = np.where(cold, np.hstack([bends, np.diff(speeds) / step]), guess)
        return guess
