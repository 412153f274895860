"""A pilot in training: its actor in PyTorch, the learner that improves it, and its latest form as a pilot."""

from typing import Any

import numpy as np
import torch

from controllers.learned_pilot import LearnedPilot
from controllers.learning.learner import Learner
from controllers.learning.messages import State
from controllers.learning.networks import Actor
from controllers.learning.recipe import Recipe
from controllers.learning.sac import Sac
from srl.encoder import Encoder
from srl.export import export, load_weights, refreshed, weights_of
from srl.graph import Graph, Weights
from vehicle.errors import KiangError


class Apprentice:
    def __init__(
        self,
        recipe: Recipe,
        encoder: Encoder,
        seed: int,
        made: dict[str, Any],
        first_actor: Graph | None = None,
        first_state: State | None = None,
    ) -> None:
        """It starts from `first_actor` if there is one, and with the critics in `first_state` if they fit the world."""
        torch.manual_seed(seed)
        torch.set_num_threads(1)  # these networks are too small to share out, and another core is driving
        self.recipe, self.seed = recipe, seed
        self._encoder, self._made, self._first_state = encoder, made, first_state
        self._experienced = first_actor is not None
        input_size = recipe.policy.input_size(encoder)
        self._actor = Actor(input_size, recipe.policy.hidden)
        if first_actor:
            load_weights(self._actor, first_actor)
        self._examples = np.random.default_rng(0).standard_normal((16, input_size), np.float32)
        self._exported = export(self._actor, self._examples, swappable=True).model

    def learner(self, truth_size: int, saved_state: State | None) -> Learner:
        learner = Sac(self.recipe, self._actor, self._encoder.shape.latent_size, truth_size, self.seed)
        if saved_state:
            learner.load_state(saved_state)
        elif self._experienced:
            learner.take_over(self._first_state)
        return learner

    def weights(self) -> Weights:
        weights = weights_of(self._actor)
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise KiangError("training diverged; try a lower --set sac.learning_rate, with --fresh")
        return weights

    def pilot(self, steps: int) -> LearnedPilot:
        """The actor as it is now, checked against PyTorch."""
        actor = refreshed(self._exported, self._actor, self._examples)
        return LearnedPilot(self.recipe.policy, self._encoder, actor, self._made | {"steps": steps})
