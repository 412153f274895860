"""Soft Actor-Critic (Haarnoja et al., 2018), with n-step returns and critics that may see the simulator's truth."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from controllers.learning.experience import Experience
from controllers.learning.learner import Learner, load_torch_state, nested, section, torch_state
from controllers.learning.messages import State
from controllers.learning.networks import Actor, Critics
from controllers.learning.recipe import Recipe
from controllers.learning.replay import ReplayBuffer
from vehicle.world import STEERING


class Sac(Learner):
    def __init__(self, recipe: Recipe, actor: Actor, latent_size: int, truth_size: int, seed: int) -> None:
        settings = self.settings = recipe.sac
        self.actor, self._max_steering = actor, recipe.policy.actions.max_steering
        self._frozen_actor_updates = 0
        # Truth says all that the latent does, and more exactly.
        self._critic_inputs = slice(latent_size if truth_size and not settings.critic_latent else 0, None)
        self._latent_size = latent_size
        state_size = actor.input_size - self._critic_inputs.start + truth_size
        self._critics = Critics(state_size, settings.critic_hidden, settings.critic_layer_norm)
        self._targets = copy.deepcopy(self._critics).requires_grad_(False)
        self._log_alpha = nn.Parameter(torch.tensor(math.log(settings.first_entropy_weight)))
        self._networks = nn.ModuleList([actor, self._critics, self._targets, nn.ParameterList([self._log_alpha])])
        self._critic_weights: list[Tensor] = list(self._critics.parameters())
        self._target_weights: list[Tensor] = list(self._targets.parameters())
        self._actor_weights: list[Tensor] = [*actor.parameters(), self._log_alpha]
        self._optimisers = [
            torch.optim.Adam(weights, settings.learning_rate, betas=(0.9, 0.99), fused=True)
            for weights in (self._critic_weights, self._actor_weights)
        ]
        self._buffer = ReplayBuffer(settings.buffer_size, settings.return_steps, settings.gamma)
        self._rng = np.random.default_rng(seed)
        self._updates, self._owed = 0, 0.0

    def take_over(self, earlier: State | None) -> None:
        """For an actor that already drives: reuse its critics if they fit, or fit new ones before it may change."""
        ours, theirs = torch_state(self._networks), earlier or {}
        if all(name in theirs and theirs[name].shape == array.shape for name, array in ours.items()):
            actor = copy.deepcopy(self.actor.state_dict())  # the pilot is the run's best actor, not its last
            load_torch_state(theirs, self._networks)
            self.actor.load_state_dict(actor)
        else:
            self._frozen_actor_updates = self.settings.critic_warm_up

    def remember(self, moment: Experience) -> None:
        self._buffer.add(moment)

    def learn(self, new_steps: int, progress: float) -> dict[str, float]:
        settings = self.settings
        self._owed += new_steps * settings.updates_per_step
        if self._owed < 1 or not self._buffer.can_sample():
            return {}
        count, self._owed = int(self._owed), self._owed % 1
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = settings.learning_rate * min(1.0, max(2 * (1 - progress), 0.05))
        sample = self._buffer.sample(count * settings.batch_size, self._rng)
        sample.reward[sample.discount == 0] -= settings.caution * min(max(4 * progress - 1, 0), 1)
        for batch in zip(*(torch.from_numpy(column).split(settings.batch_size) for column in sample), strict=True):
            inputs, truth, action, reward, discount, next_inputs, next_truth = batch
            if settings.latent_noise:
                for noisy in (inputs[:, : self._latent_size], next_inputs[:, : self._latent_size]):
                    noisy.add_(torch.randn_like(noisy), alpha=settings.latent_noise)
            state, next_state = self._state(inputs, truth), self._state(next_inputs, next_truth)
            critic_loss, value = self._update_critics(state, action, reward, discount, next_inputs, next_state)
            self._updates += 1
            if self._updates % settings.actor_interval == 0 and self._updates > self._frozen_actor_updates:
                self._update_actor(inputs, state)
        return {"critic_loss": critic_loss.item(), "value": value.mean().item(), "alpha": self._log_alpha.exp().item()}

    def _update_critics(
        self, state: Tensor, action: Tensor, reward: Tensor, discount: Tensor, next_inputs: Tensor, next_state: Tensor
    ) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            next_action, next_log_prob = _sample(*self.actor(next_inputs))
            next_value = self._targets(next_state, next_action).amin(0) - self._log_alpha.exp() * next_log_prob
            target = self.settings.reward_scale * reward + discount * next_value
        values = self._critics(state, action)
        loss = functional.mse_loss(values, target.expand_as(values))
        _descend(self._optimisers[0], self._critic_weights, loss)
        with torch.no_grad():
            torch._foreach_lerp_(self._target_weights, self._critic_weights, self.settings.polyak)
        return loss, target

    def _update_actor(self, inputs: Tensor, state: Tensor) -> None:
        mean, log_std = self.actor(inputs)
        action, log_prob = _sample(mean, log_std)
        alpha = self._log_alpha.detach().exp()
        actor_loss = (alpha * log_prob - self._critics(state, action).amin(0)).mean()
        if self.settings.smoothness:
            last_steering = inputs[:, self._latent_size + STEERING] / self._max_steering
            actor_loss = (
                actor_loss + self.settings.smoothness * (mean[:, STEERING].tanh() - last_steering).square().mean()
            )
        alpha_loss = -self._log_alpha * (log_prob.detach().mean() + self.settings.target_entropy)
        _descend(self._optimisers[1], self._actor_weights, actor_loss + alpha_loss)

    def _state(self, inputs: Tensor, truth: Tensor) -> Tensor:
        return torch.cat([inputs[:, self._critic_inputs], truth], dim=1)

    def state(self) -> State:
        counts = {"updates": np.array([self._updates, self._frozen_actor_updates])}
        return counts | torch_state(self._networks, *self._optimisers) | nested("buffer", self._buffer.state())

    def load_state(self, state: State) -> None:
        load_torch_state(state, self._networks, *self._optimisers)
        self._updates, self._frozen_actor_updates = state["updates"].tolist()
        self._buffer.load_state(section("buffer", state))


def _sample(mean: Tensor, log_std: Tensor) -> tuple[Tensor, Tensor]:
    """An action from the tanh-squashed Gaussian, and its log probability."""
    noise = torch.randn_like(mean)
    raw = torch.addcmul(mean, log_std.exp(), noise)
    log_gaussian = -0.5 * noise.square() - 0.5 * math.log(2 * math.pi) - log_std
    log_squash = 2 * (math.log(2) - raw - functional.softplus(-2 * raw))
    return raw.tanh(), (log_gaussian - log_squash).sum(1)


def _descend(optimiser: torch.optim.Optimizer, weights: list[Tensor], loss: Tensor) -> None:
    """One step on `weights`, computing no gradient for any others."""
    for weight, gradient in zip(weights, torch.autograd.grad(loss, weights), strict=True):
        weight.grad = gradient
    optimiser.step()
