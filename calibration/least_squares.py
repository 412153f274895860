"""Fitting a few numbers to many measurements. SciPy would do, but is too large to install on the car."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

_ROUNDS = 40
_STEP = 1e-4  # of a parameter's range, for its slope
_OUTLIER = 3.0  # robust standard deviations at which a residual counts half
_LEAST_GAIN = 1e-4


class Unknown(NamedTuple):
    guess: float
    low: float
    high: float


class Fit(NamedTuple):
    values: np.ndarray
    covariance: np.ndarray
    scatter: float
    """The residuals' standard deviation, without their outliers."""

    @property
    def errors(self) -> np.ndarray:
        """Standard errors. One that the data does not constrain is as large as its range."""
        return np.sqrt(np.abs(np.diag(self.covariance)))


def scatter_of(residuals: np.ndarray) -> float:
    return float(1.4826 * np.median(np.abs(residuals))) + 1e-9


def fit(residuals: Callable[[np.ndarray], np.ndarray], unknowns: Sequence[Unknown]) -> Fit:
    """Levenberg-Marquardt within bounds, with Cauchy weights."""
    values, low, high = np.array(unknowns, float).T
    span, damping = high - low, 1e-3
    misses = residuals(values)
    for _ in range(_ROUNDS):
        steps = np.where(values + _STEP * span > high, -_STEP, _STEP)
        slopes = np.column_stack([residuals(values + move) - misses for move in np.diag(steps * span)]) / steps
        width = _OUTLIER * scatter_of(misses)
        weighted = slopes / (1 + (misses[:, None] / width) ** 2)
        curvature, pull = weighted.T @ slopes, -weighted.T @ misses
        free = np.where(pull > 0, values < high, values > low)
        cost = gain = _cost(misses, width)
        while damping < 1e6:
            damped = curvature * np.outer(free, free) + np.diag(damping * np.diag(curvature) + 1e-12)
            tried = np.clip(values + span * np.linalg.solve(damped, pull * free), low, high)
            tried_misses = residuals(tried)
            if (gain := cost - _cost(tried_misses, width)) > 0:
                values, misses, damping = tried, tried_misses, damping / 5
                break
            damping *= 8
        if not gain > _LEAST_GAIN * cost:
            break
    scatter = scatter_of(misses)
    # Neighbouring residuals often share one cause, and are then worth fewer than their number.
    tame = np.clip(misses / scatter, -_OUTLIER, _OUTLIER)
    likeness = np.clip(tame[1:] @ tame[:-1] / (tame @ tame + 1e-12), 0, 0.95)
    information = curvature / scatter**2 * (1 - likeness) / (1 + likeness) + np.eye(len(values))
    return Fit(values, np.outer(span, span) * np.linalg.inv(information), scatter)


def _cost(misses: np.ndarray, width: float) -> float:
    return float(np.log1p((misses / width) ** 2).sum())
