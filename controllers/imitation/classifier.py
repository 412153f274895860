"""Left, straight or right, at a steady speed."""

from typing import Any

import numpy as np
from torch import Tensor
from torch.nn import functional

from controllers.actions import Actions
from controllers.imitation.demonstrations import Demonstrations, Examples
from controllers.imitation.recipe import ImitationRecipe
from controllers.imitation.training import Method
from controllers.policy_shape import PolicyShape
from vehicle.errors import KiangError
from vehicle.world import STEERING, THROTTLE

_SIGNS = np.array([-1, 0, 1])
_TAPPING_SHARE = 1 / 3
_CORNER_SECONDS, _LEAST_TURN = 0.5, 0.25
_STRAIGHT_SHARE = 1 / 2  # of a turn's steering, so that each class stands for the steering nearest to it


class Classifier(Method):
    name = "classifier"

    def __init__(self, shown: Demonstrations, recipe: ImitationRecipe) -> None:
        super().__init__(shown, recipe)
        if self._actions.kind != "buckets" or self._actions.buckets != len(_SIGNS):
            raise KiangError("a classifier's actions are 3 buckets; leave their kind and number as they are")
        self._straight = _STRAIGHT_SHARE * self._actions.max_steering
        taps = _taps(shown.commands[shown.training])
        self._threshold = (0 if taps else self._straight) if recipe.threshold is None else recipe.threshold

    @staticmethod
    def suit(policy: PolicyShape, commands: np.ndarray, speed: np.ndarray) -> PolicyShape:
        """It turns as hard as the driver did through the tightest corners, and goes at their usual pace."""
        window = max(round(_CORNER_SECONDS * policy.rate_hz), 1)
        sustained = np.abs(np.convolve(commands[:, STEERING], np.ones(window) / window, "valid"))
        turn = float(np.clip(np.percentile(sustained, 99), _LEAST_TURN, 1))
        throttle = commands[np.isfinite(commands[:, THROTTLE]), THROTTLE]
        usual = float(throttle.mean().clip(0, 1)) if len(throttle) else 0.0
        actions = Actions(kind="buckets", buckets=len(_SIGNS), max_steering=turn, max_throttle=usual)
        if (pace := float(np.median(speed))) > 0:
            actions = actions.model_copy(
                update={"hold_speed": pace, "hold_throttle": usual or None, "max_throttle": 1.0}
            )
        # Motion tells when a tap should end. Copied from a smooth driver, it says to turn on because it is turning.
        pixels = policy.pixels if _taps(commands) else policy.pixels.model_copy(update={"frames": 1})
        return policy.model_copy(update={"actions": actions, "pixels": pixels})

    def loss(self, outputs: Tensor, examples: Examples) -> Tensor:
        """A label lies between -1 and 1, and its weight is shared by the classes on either side."""
        steering = examples.commands[:, STEERING]
        label = steering / (2 * self._threshold) if self._threshold else np.sign(steering)
        label = np.clip(label + examples.correction / (2 * (self._threshold or self._straight)), -1, 1)
        return functional.cross_entropy(outputs, outputs.new_tensor(np.maximum(1 - np.abs(label[:, None] - _SIGNS), 0)))

    def score(self, outputs: np.ndarray, commands: np.ndarray) -> dict[str, Any]:
        steering = commands[:, STEERING]
        driver = 1 + (np.sign(steering) * (np.abs(steering) > self._threshold)).astype(int)
        confusion = np.zeros((len(_SIGNS), len(_SIGNS)), int)
        np.add.at(confusion, (driver, outputs.argmax(axis=1)), 1)
        counts = confusion.sum(axis=1)
        return {
            "accuracy": float(confusion.trace() / len(driver)),
            "always_straight": float(counts[1] / len(driver)),
            "balanced_accuracy": float(np.mean(confusion.diagonal()[counts > 0] / counts[counts > 0])),
            "threshold": float(self._threshold),
            "confusion": confusion.tolist(),
        }


def _taps(commands: np.ndarray) -> bool:
    """Someone on a keyboard, or who flicks the stick, means every touch as a turn."""
    return bool(np.mean(commands[:, STEERING] == 0) >= _TAPPING_SHARE)
