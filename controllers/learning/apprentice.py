"""A pilot in training: its actor in PyTorch, the learner that improves it, and its latest form as a pilot."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from controllers.actions import ACTION_SIZE
from controllers.learned_pilot import LearnedPilot
from controllers.learning.actor_graph import export_actor
from controllers.learning.ddpg import Ddpg
from controllers.learning.dqn import Dqn
from controllers.learning.learner import Learner
from controllers.learning.messages import State
from controllers.learning.networks import Actor, best_device
from controllers.learning.ppo import Ppo
from controllers.learning.recipe import Recipe
from controllers.learning.sac import Sac
from srl.encoder import Encoder
from srl.export import load_weights, weights_of
from srl.graph import Weights
from vehicle.errors import KiangError

_LEARNERS: dict[str, Callable[[Any, Actor, int, int], Learner]] = {"sac": Sac, "ppo": Ppo, "dqn": Dqn, "ddpg": Ddpg}


class Apprentice:
    def __init__(
        self,
        recipe: Recipe,
        encoder: Encoder | None,
        seed: int,
        made: dict[str, Any],
        start: LearnedPilot | None = None,
        first_state: State | None = None,
    ) -> None:
        """It goes on from `start` if there is one, and with the critics in `first_state` if they fit the world."""
        torch.manual_seed(seed)
        torch.set_num_threads(1)  # these networks are too small to share out, and another core is driving
        self.recipe, self.seed = recipe, seed
        self._encoder, self._made, self._first_state = encoder, made, first_state
        self._actor, self._elder = Actor(recipe.policy, encoder).to(best_device()), None
        if start:
            self._elder = Actor(start.shape, encoder).to(best_device()).requires_grad_(False)
            load_weights(self._elder, start.actor)
            _inherit(self._actor, self._elder)

    def learner(self, truth_size: int, saved_state: State | None) -> Learner:
        learner = _LEARNERS[self.recipe.learner](self.recipe.settings, self._actor, truth_size, self.seed)
        if self._elder:
            learner.teacher = _continuous_actions(self._elder)
        if saved_state:
            learner.load_state(saved_state)
        elif self._elder:
            learner.take_over(self._first_state)
        return learner

    def weights(self) -> Weights:
        weights = weights_of(self._actor)
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise KiangError(f"training diverged; try a lower --set {self.recipe.learner}.learning_rate, with --fresh")
        return weights

    def pilot(self, steps: int) -> LearnedPilot:
        """The actor as it is now, checked against PyTorch."""
        self.weights()
        return LearnedPilot(self.recipe.policy, self._encoder, export_actor(self._actor), self._made | {"steps": steps})


@torch.no_grad()
def _inherit(actor: Actor, elder: Actor) -> None:
    """Its body, and as much of its head as means the same with other actions."""
    try:
        actor.body.load_state_dict(elder.body.state_dict())
    except RuntimeError as error:
        raise KiangError("--from fixes what the policy observes and its layers; leave those settings out") from error
    ours, theirs = actor.shape.actions, elder.shape.actions
    if np.array_equal(ours.table(), theirs.table()):
        actor.head.load_state_dict(elder.head.state_dict())
    elif not ours.discrete:  # to first order, this is the mean of its choices, weighted by their softmax
        table = torch.tensor(theirs.table(), device=actor.head.weight.device)
        slopes = (table - table.mean(0)).T / len(table)
        actor.head.weight[:ACTION_SIZE] = slopes @ elder.head.weight
        actor.head.bias[:ACTION_SIZE] = slopes @ elder.head.bias + 2 * table.mean(0)


def _continuous_actions(actor: Actor) -> Callable[[Tensor], Tensor]:
    if not actor.shape.actions.discrete:
        return lambda inputs: actor(inputs)[0].tanh()
    table = torch.tensor(actor.shape.actions.table(), device=actor.head.weight.device)
    return lambda inputs: table[actor(inputs)[0].argmax(1)]
