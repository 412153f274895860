"""Fitting an actor to demonstrations."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from controllers.imitation.demonstrations import Demonstrations, Examples
from controllers.imitation.recipe import ImitationRecipe
from controllers.learning.networks import Actor
from controllers.policy_shape import PolicyShape
from vehicle.budget import Budget
from vehicle.errors import KiangError

_FINISHING_SHARE, _FINISHING_RATE = 0.25, 0.5
_LOG_INTERVAL = 25
_SCORED_AT_ONCE = 256


class Method(ABC):
    """How an actor's outputs are held to the driver's commands."""

    name: str

    def __init__(self, shown: Demonstrations, recipe: ImitationRecipe) -> None:
        self._actions = recipe.policy.actions

    @staticmethod
    @abstractmethod
    def suit(policy: PolicyShape, commands: np.ndarray, speed: np.ndarray) -> PolicyShape:
        """`policy`, with the actions and the sight that this driver calls for."""

    @abstractmethod
    def loss(self, outputs: Tensor, examples: Examples) -> Tensor: ...

    @abstractmethod
    def score(self, outputs: np.ndarray, commands: np.ndarray) -> dict[str, Any]: ...


def imitate(
    actor: Actor,
    method: Method,
    shown: Demonstrations,
    recipe: ImitationRecipe,
    budget: Budget,
    folder: Path,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Returns the score on the held-out frames, from before it learned from any. They never decide when to stop."""
    optimiser = torch.optim.AdamW(actor.parameters(), weight_decay=recipe.weight_decay, fused=True)
    device = actor.head.weight.device

    def learn(pools: list[np.ndarray], begin: float, end: float, rate: float) -> None:
        actor.train()
        while not budget.over and (progress := (budget.progress - begin) / (end - begin)) < 1:
            frames = np.concatenate([rng.choice(pool, recipe.batch_size // len(pools)) for pool in pools])
            examples = shown.sample(frames, rng)
            inputs = torch.from_numpy(examples.inputs).to(device)
            if inputs.is_floating_point():
                inputs += recipe.latent_noise * _noise(inputs)
            loss = method.loss(actor(inputs)[0], examples)
            if not loss.isfinite():
                raise KiangError("the training diverged; slow it with --set learning_rate=0.0005")
            optimiser.param_groups[0]["lr"] = rate * min(progress / 0.04 + 0.05, 1, (1 - progress) / 0.7)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            if budget.steps_done % _LOG_INTERVAL == 0:
                log.add_scalar(f"{method.name}/loss", loss.item(), budget.steps_done)
            budget.spend(1, f"loss {loss.item():.3f}")
        actor.eval()

    with budget, SummaryWriter(str(folder)) as log:
        scored_at = 1 - _FINISHING_SHARE * recipe.finish_on_all
        learn([shown.training], 0, scored_at, recipe.learning_rate)
        score = method.score(_outputs(actor, shown), shown.commands[shown.held_out])
        if recipe.finish_on_all:
            learn([shown.training, shown.held_out], scored_at, 1, _FINISHING_RATE * recipe.learning_rate)
    return score


def _noise(latents: Tensor) -> Tensor:
    """Mostly the same for all the latents of a stack, so that it does not drown the motion between them."""
    shared = torch.randn_like(latents[:, :1] if latents.ndim > 2 else latents)
    return shared + torch.randn_like(latents) / 2


@torch.no_grad()
def _outputs(actor: Actor, shown: Demonstrations) -> np.ndarray:
    parts = np.array_split(shown.held_out, len(shown.held_out) // _SCORED_AT_ONCE + 1)
    inputs = (torch.from_numpy(shown.as_recorded(part).inputs).to(actor.head.weight.device) for part in parts)
    return np.concatenate([actor(batch)[0].cpu().numpy() for batch in inputs])
