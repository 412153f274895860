"""Behaviour cloning: steering and throttle by least squares (Pomerleau, 1989)."""

from typing import Any

import numpy as np
from torch import Tensor

from controllers.actions import Actions
from controllers.imitation.demonstrations import Demonstrations, Examples
from controllers.imitation.recipe import ImitationRecipe
from controllers.imitation.training import Method
from controllers.policy_shape import PolicyShape
from vehicle.errors import KiangError
from vehicle.world import STEERING, THROTTLE


class Clone(Method):
    name = "clone"

    def __init__(self, shown: Demonstrations, recipe: ImitationRecipe) -> None:
        super().__init__(shown, recipe)
        if self._actions.discrete:
            raise KiangError("a clone's actions are continuous; `kiang train classifier` makes choices")
        self._usual_steering = shown.commands[shown.training, STEERING].mean()

    @staticmethod
    def suit(policy: PolicyShape, commands: np.ndarray, speed: np.ndarray) -> PolicyShape:
        """Its throttle stays within the driver's range."""
        throttle = commands[np.isfinite(commands[:, THROTTLE]), THROTTLE].clip(-1, 1)
        least, most = np.percentile(throttle, (1, 99)) if len(throttle) else (0, 0)
        actions = Actions(min_throttle=float(least), max_throttle=max(float(most), 0))
        return policy.model_copy(update={"actions": actions})

    def loss(self, outputs: Tensor, examples: Examples) -> Tensor:
        wanted = outputs.new_tensor(examples.commands)
        if self._actions.hold_speed:
            wanted[:, THROTTLE] = np.nan
        wanted[:, STEERING] += outputs.new_tensor(examples.correction)
        scale, middle = map(outputs.new_tensor, self._spread())
        errors = outputs.tanh() * scale + middle - wanted.nan_to_num().clamp(-1, 1)
        return (errors * wanted.isfinite()).square().mean()

    def score(self, outputs: np.ndarray, commands: np.ndarray) -> dict[str, Any]:
        scale, middle = self._spread()
        errors = np.tanh(outputs) * scale + middle - commands
        if self._actions.hold_speed:
            errors[:, THROTTLE] = np.nan
        score = {
            "steering_rmse": errors[:, STEERING],
            "constant_steering_rmse": self._usual_steering - commands[:, STEERING],
            "throttle_rmse": errors[np.isfinite(errors[:, THROTTLE]), THROTTLE],
        }
        return {name: float(np.sqrt(np.mean(np.square(error)))) for name, error in score.items() if len(error)}

    def _spread(self) -> tuple[np.ndarray, np.ndarray]:
        """The scale and the middle that turn an action into a command."""
        least, most = self._actions.min_throttle, self._actions.max_throttle
        return np.array([self._actions.max_steering, (most - least) / 2]), np.array([0, (most + least) / 2])
