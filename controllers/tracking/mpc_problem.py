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
_MOST_ROUNDS = 6
_CONVERGED = 0.02  # a round that expects to save less than this share of the cost is the last
_NEGLIGIBLE_COST = 1e-3
_NEAR_CENTRE = 0.2

_EYE = np.eye(STAGES)
_UP_TO = np.tril(np.ones((STAGES, STAGES)))
_HALF_WAY = _UP_TO - _EYE / 2
_DIFFERENCE = _EYE - np.eye(STAGES, k=-1)
_SMOOTHNESS = np.vstack([_EYE, _DIFFERENCE, _DIFFERENCE @ _DIFFERENCE])
_STAGE = np.arange(STAGES)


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


def solve(problem: Problem, guess: np.ndarray, deadline: float = math.inf) -> tuple[np.ndarray, np.ndarray]:
    """Each car's plan, and whether it was solved. It gives up refining at `deadline`, by `time.perf_counter`."""
    cars = len(guess)
    plan, solved, active = guess.copy(), np.ones(cars, bool), list(range(cars))
    jacobian, targets = _linear_costs(problem)
    linear, residuals = jacobian[:, 2 * STAGES :], np.empty((cars, len(jacobian[0])))
    grip_rows = np.zeros((cars, STAGES, 2 * STAGES))
    low, high = np.empty((2, cars, 3 * STAGES))
    across, inequalities = np.exp(-1j * problem.headings), np.zeros(3 * STAGES, np.intc)
    for _ in range(_MOST_ROUNDS):
        motion, curvatures = predict(problem.speed, problem.step, plan), plan[:, :STAGES]
        _linearise_tracking(problem, across, motion, curvatures, residuals, jacobian)
        residuals[:, 2 * STAGES :] = (linear @ plan[..., None])[..., 0] - targets
        transposed = jacobian.transpose(0, 2, 1)
        hessians, gradients = transposed @ jacobian, (transposed @ residuals[..., None])[..., 0]

        squared = motion.speeds**2
        grip_rows[:, _STAGE, _STAGE] = squared + 1e-6
        grip_rows[:, :, STAGES:] = (2 * problem.step * motion.speeds * curvatures)[..., None] * _HALF_WAY
        sideways = squared * curvatures
        low[:, : 2 * STAGES], low[:, 2 * STAGES :] = problem.low - plan, -problem.grip - sideways
        high[:, : 2 * STAGES], high[:, 2 * STAGES :] = problem.high - plan, problem.grip - sideways

        enough = (_CONVERGED * (np.einsum("ij,ij->i", residuals, residuals) / 2 + _NEGLIGIBLE_COST)).tolist()
        unsettled = []
        for car in active:
            if math.isfinite(enough[car]):
                limits = grip_rows[car], high[car], low[car], inequalities
                change, saving, status, _ = daqp.solve(hessians[car], gradients[car], *limits)
            if not math.isfinite(enough[car]) or status < 0 or not math.isfinite(saving):
                solved[car] = False
                continue
            plan[car] += change
            if abs(saving) > enough[car]:
                unsettled.append(car)
        active = unsettled
        if not active or time.perf_counter() > deadline:
            break
    return plan, solved


def _linear_costs(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The Jacobian, with its first rows left for the tracking errors, and what its other rows should come to."""
    cars = len(problem.speed)
    jacobian, targets = np.zeros((cars, 7 * STAGES, 2 * STAGES)), np.zeros((cars, 5 * STAGES))
    jacobian[:, 2 * STAGES : 5 * STAGES, :STAGES] = problem.steering_weights[..., None] * _SMOOTHNESS
    jacobian[:, 5 * STAGES : 6 * STAGES, STAGES:] = (problem.speed_weight * problem.step)[..., None] * _UP_TO
    jacobian[:, 6 * STAGES :, STAGES:] = problem.acceleration_weight[..., None] * _EYE
    before, last = problem.earlier.T
    targets[:, STAGES], targets[:, 2 * STAGES], targets[:, 2 * STAGES + 1] = last, 2 * last - before, -last
    targets[:, : 3 * STAGES] *= problem.steering_weights
    targets[:, 3 * STAGES : 4 * STAGES] = problem.speed_weight * (problem.speeds - problem.speed)
    return jacobian, targets


def _linearise_tracking(
    problem: Problem,
    across: np.ndarray,
    motion: Motion,
    curvatures: np.ndarray,
    residuals: np.ndarray,
    jacobian: np.ndarray,
) -> None:
    """Fill in the first rows: the cross-track errors, then the heading errors."""
    relative = (motion.places - problem.points) * across
    radial = 1 + 1j * problem.bends * relative  # seen from the arc's centre, in radii
    radius = np.abs(radial) + 1e-9
    offsets = (2 * relative.imag - problem.bends * np.abs(relative) ** 2) / (1 + radius)
    edge = problem.edge_weight * offsets**2
    residuals[:, :STAGES] = (problem.offset_weight + edge) * offsets
    askew = motion.headings - problem.headings - np.angle(radial)
    residuals[:, STAGES : 2 * STAGES] = problem.heading_weight * askew

    # More turn in one stage swings all later places about its middle. A longer stride also pushes them along.
    strides = motion.speeds * problem.step
    middles = motion.places - strides / 2 * motion.directions
    later = (across * radius / (radial + 1e-9))[..., None] * _UP_TO
    swung = (motion.places[..., None] - middles[:, None]) * later
    pushed = motion.directions[:, None] * later
    offset_slope, heading_slope = (problem.offset_weight + 3 * edge)[..., None], problem.heading_weight[..., None]
    bends = (problem.bends / np.maximum(radius, _NEAR_CENTRE))[..., None]
    by_turn = np.concatenate([offset_slope * swung.real, heading_slope * (_UP_TO + bends * swung.imag)], axis=1)
    by_stride = np.concatenate([offset_slope * pushed.imag, -heading_slope * bends * pushed.real], axis=1)
    jacobian[:, : 2 * STAGES, :STAGES] = by_turn * strides[:, None]
    by_stride += by_turn * curvatures[:, None]
    jacobian[:, : 2 * STAGES, STAGES:] = by_stride @ _HALF_WAY * (problem.step**2)[..., None]
