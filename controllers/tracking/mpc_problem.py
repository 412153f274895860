"""One step of MPC as a nonlinear least-squares problem, and its solution by sequential quadratic programming.

The unknowns are each stage's curvature and then each stage's acceleration. The kinematic bicycle's states are running
sums of those, so the prediction and its Jacobian need no loop over the stages. DAQP (Arnström et al., 2022) solves each
quadratic program.
"""

import math
import time
from typing import NamedTuple

import daqp
import numpy as np

STAGES = 15
_MOST_ROUNDS = 16
_BACK_OFF = 0.4
_CONVERGED = 0.02  # a round that expects to save less than this share of the cost is the last
_NEGLIGIBLE_COST = 1e-3
_NEAR_CENTRE, _NEARLY_ONE = 0.2, 1 + 1e-12

_EYE = np.eye(STAGES)
_UP_TO = np.tril(np.ones((STAGES, STAGES)))
_HALF_WAY = _UP_TO - _EYE / 2
_DIFFERENCE = _EYE - np.eye(STAGES, k=-1)
_SMOOTHNESS = np.vstack([_EYE, _DIFFERENCE, _DIFFERENCE @ _DIFFERENCE])
_CARRIED = np.zeros((2, 3 * STAGES))  # what the two earlier curvatures take from those differences
_CARRIED[:, STAGES], _CARRIED[:, 2 * STAGES], _CARRIED[:, 2 * STAGES + 1] = (0, 1), (-1, 2), (0, -1)
_CAUSAL = np.tile(_UP_TO, (2, 2))
_ONES = np.ones(STAGES)


class Problem(NamedTuple):
    """The car starts at the origin, heading along x. Each weight multiplies an error before it is squared."""

    speed: np.ndarray
    step: np.ndarray
    """Seconds in a stage."""
    earlier: np.ndarray
    """The curvature two stages ago and one stage ago [cars, 2]."""
    points: np.ndarray
    """The lane beside the end of each stage [cars, stages], where it is an arc of `headings` and `bends`."""
    headings: np.ndarray
    bends: np.ndarray
    speeds: np.ndarray
    offset_weight: np.ndarray
    """Per metre. The cross-track error e counts as `offset_weight`·e + `edge_weight`·e³."""
    edge_weight: np.ndarray
    heading_weight: np.ndarray
    speed_weight: np.ndarray
    steering_weights: np.ndarray
    """Of the curvature, and of its first and second differences [cars, 3·stages]."""
    acceleration_weight: np.ndarray
    low: np.ndarray
    """Of the unknowns [cars, 2·stages], as is `high`."""
    high: np.ndarray
    grip: np.ndarray
    """The most sideways acceleration."""


class Motion(NamedTuple):
    places: np.ndarray
    """At the end of each stage, as are `headings`."""
    headings: np.ndarray
    speeds: np.ndarray
    """In the middle of each stage, as are `directions`."""
    directions: np.ndarray


def predict(speed: np.ndarray, step: np.ndarray, plan: np.ndarray) -> Motion:
    speeds = speed + step * (plan[:, STAGES:] @ _HALF_WAY.T)
    strides = speeds * step
    turns = strides * plan[:, :STAGES]
    directions = np.exp(1j * (turns @ _HALF_WAY.T))
    return Motion((strides * directions).cumsum(axis=1), turns.cumsum(axis=1), speeds, directions)


class _Programme:
    """The problem, linearised about a plan: the least squares of `residuals` + `jacobian`·change, within limits.

    The first rows are the cross-track errors and then the heading errors. The rest are linear in the plan.
    """

    def __init__(self, problem: Problem) -> None:
        cars = len(problem.speed)
        self._problem, self._across = problem, np.exp(-1j * problem.headings)
        self._jacobian, self._residuals = np.zeros((cars, 7 * STAGES, 2 * STAGES)), np.empty((cars, 7 * STAGES, 1))
        self._linear, targets = self._jacobian[:, 2 * STAGES :], np.zeros((cars, 5 * STAGES))
        self._linear[:, : 3 * STAGES, :STAGES] = problem.steering_weights[..., None] * _SMOOTHNESS
        self._linear[:, 3 * STAGES : 4 * STAGES, STAGES:] = (problem.speed_weight * problem.step)[..., None] * _UP_TO
        self._linear[:, 4 * STAGES :, STAGES:] = problem.acceleration_weight[..., None] * _EYE
        targets[:, : 3 * STAGES] = problem.earlier @ _CARRIED * problem.steering_weights
        targets[:, 3 * STAGES : 4 * STAGES] = problem.speed_weight * (problem.speeds - problem.speed)
        self._targets = targets[..., None]
        self._speeding = problem.step[..., None] * _HALF_WAY
        """How each stage's speed changes with each acceleration."""
        self._lowest = np.concatenate([problem.low, -problem.grip * _ONES], axis=1)
        self._highest = np.concatenate([problem.high, problem.grip * _ONES], axis=1)
        self._rows, self._columns = np.empty((cars, 2 * STAGES, 2), complex), np.empty((cars, 2, 2 * STAGES), complex)

    def linearise(self, plan: np.ndarray) -> list[float]:
        """Returns each car's cost, halved."""
        motion, curvatures = predict(self._problem.speed, self._problem.step, plan), plan[:, :STAGES]
        self._linearise_tracking(motion, curvatures)
        self._residuals[:, 2 * STAGES :] = self._linear @ plan[..., None] - self._targets
        transposed = self._jacobian.transpose(0, 2, 1)
        self._hessians, self._gradients = transposed @ self._jacobian, (transposed @ self._residuals)[..., 0]

        turning = motion.speeds * curvatures
        slopes = [(motion.speeds**2 + 1e-6)[..., None] * _EYE, 2 * turning[..., None] * self._speeding]
        self._grip_rows, used = np.concatenate(slopes, axis=2), np.concatenate([plan, motion.speeds * turning], axis=1)
        self._high, self._low = self._highest - used, self._lowest - used
        costs: list[float] = (self._residuals.transpose(0, 2, 1) @ self._residuals / 2).ravel().tolist()
        return costs

    def step(self, car: int) -> tuple[np.ndarray, float]:
        """The best change to a car's plan, and the rise in cost that it expects. That is NaN if there is none."""
        limits = self._grip_rows[car], self._high[car], self._low[car], np.zeros(3 * STAGES, np.intc)
        change, rise, status, _ = daqp.solve(self._hessians[car], self._gradients[car], *limits)
        return change, rise if status > 0 else math.nan

    def _linearise_tracking(self, motion: Motion, curvatures: np.ndarray) -> None:
        problem, rows, columns = self._problem, self._rows, self._columns
        relative = (motion.places - problem.points) * self._across
        radial = 1j * problem.bends * relative + _NEARLY_ONE  # from the arc's centre, in radii
        radius = np.abs(radial)
        offsets = (2 * relative.imag - problem.bends * np.abs(relative) ** 2) / (1 + radius)
        edge = problem.edge_weight * offsets**2
        askew = motion.headings - problem.headings - np.arctan2(radial.imag, radial.real)
        self._residuals[:, :STAGES, 0] = (problem.offset_weight + edge) * offsets
        self._residuals[:, STAGES : 2 * STAGES, 0] = problem.heading_weight * askew

        # More turn in one stage swings all later places about its middle, and a longer stride pushes them along.
        # So each entry is a product of what the error makes of a movement, and the movement that the unknown causes.
        across = self._across * radius / radial
        rows[:, :STAGES, 1] = by_offset = (problem.offset_weight + 3 * edge) * across
        sweep = problem.bends / np.maximum(radius, _NEAR_CENTRE)
        rows[:, STAGES:, 1] = by_heading = -1j * (problem.heading_weight * sweep) * across
        rows[:, :STAGES, 0] = by_offset * motion.places
        rows[:, STAGES:, 0] = by_heading * motion.places + problem.heading_weight
        strides = motion.speeds * problem.step
        back = strides / 2 * motion.directions - motion.places
        columns[:, 0, :STAGES], columns[:, 0, STAGES:] = strides, curvatures
        columns[:, 1, :STAGES], columns[:, 1, STAGES:] = strides * back, curvatures * back - 1j * motion.directions
        slopes = (rows @ columns).real * _CAUSAL
        self._jacobian[:, : 2 * STAGES, :STAGES] = slopes[..., :STAGES]
        self._jacobian[:, : 2 * STAGES, STAGES:] = slopes[..., STAGES:] @ (self._speeding * problem.step[..., None])


def solve(problem: Problem, guess: np.ndarray, deadline: float = math.inf) -> tuple[np.ndarray, np.ndarray]:
    """Each car's plan, and whether it was solved. It gives up refining at `deadline`, by `time.thread_time`."""
    cars, programme = len(guess), _Programme(problem)
    plan, changes, solved = guess.copy(), np.zeros(guess.shape), np.ones(cars, bool)
    active, allowed = list(range(cars)), [math.inf] * cars
    for _ in range(_MOST_ROUNDS):
        costs, unsettled = programme.linearise(plan), []
        for car in active:
            if costs[car] > allowed[car]:  # the last step went too far
                plan[car] -= changes[car] * (1 - _BACK_OFF)
                changes[car] *= _BACK_OFF
                unsettled.append(car)
                continue
            change, rise = programme.step(car) if math.isfinite(costs[car]) else (0, math.nan)
            if not math.isfinite(rise):
                solved[car] = False
                continue
            plan[car] += change
            tolerance = _CONVERGED * (costs[car] + _NEGLIGIBLE_COST)
            if abs(rise) > tolerance:  # a plan that asked too much of the tyres has to get dearer
                changes[car], allowed[car] = change, costs[car] + 2 * max(rise, 0) + 10 * tolerance
                unsettled.append(car)
        active = unsettled
        if not active or time.thread_time() > deadline:
            break
    for car in active:
        plan[car] -= changes[car]  # it was never checked
    return plan, solved
