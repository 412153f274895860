"""Soft Actor-Critic (Haarnoja et al., 2018), with n-step returns and critics that may see the simulator's truth."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from controllers.actions import ACTION_SIZE
from controllers.learning.learner import Batch, Learner, Target
from controllers.learning.networks import Actor, CriticInput, Critics
from controllers.learning.recipe import SacSettings
from controllers.learning.replay import ReplayBuffer


class Sac(Learner):
    def __init__(self, settings: SacSettings, actor: Actor, truth_size: int, seed: int) -> None:
        self.settings = settings
        self._state = CriticInput(actor, truth_size, settings.critic_latent)
        self._critics = Critics(self._state.size + ACTION_SIZE, settings.critic_hidden, settings.critic_layer_norm)
        self._targets = Target(self._critics, settings.polyak)
        self._log_alpha = nn.Parameter(torch.tensor(math.log(settings.first_entropy_weight)))
        temperature = nn.ParameterList([self._log_alpha])
        buffer = ReplayBuffer(settings.buffer_size, settings.return_steps, settings.gamma, actor.shape.stack)
        super().__init__(settings, actor, [self._critics, self._targets, temperature, self._state], buffer, seed)
        self._critic_optimiser = self.optimiser(self._critics, self._state)
        self._actor_optimiser = self.optimiser(actor, temperature)

    def learn(self, new_steps: int, progress: float) -> dict[str, float]:
        metrics: dict[str, Tensor] = {}
        for batch in self.replay(self.settings, new_steps, progress):
            state = self._state(batch.inputs, batch.truth)
            metrics = self._update_critics(state, batch)
            if self.updates % self.settings.actor_interval == 0 and self.actor_may_change:
                self._update_actor(batch.inputs, state.detach())
        return {name: value.mean().item() for name, value in metrics.items()}

    def _update_critics(self, state: Tensor, batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad():
            alpha, next_state = self._log_alpha.exp(), self._state(batch.next_inputs, batch.next_truth)
            next_action, next_log_prob = _sample(*self.actor(batch.next_inputs))
            next_value = self._targets(next_state, next_action).amin(0) - alpha * next_log_prob
            target = batch.reward + batch.discount * next_value
        values = self._critics(state, batch.action)
        loss = functional.mse_loss(values, target.expand_as(values))
        self._critic_optimiser.descend(loss)
        self._targets.follow()
        return {"critic_loss": loss, "value": target, "alpha": alpha}

    def _update_actor(self, inputs: Tensor, state: Tensor) -> None:
        mean, log_std = self.actor(inputs)
        action, log_prob = _sample(mean, log_std)
        alpha = self._log_alpha.detach().exp()
        actor_loss = (alpha * log_prob - self._critics(state, action).amin(0)).mean()
        if self.settings.smoothness:
            actor_loss = actor_loss + self.settings.smoothness * self.actor.steering_change(mean, inputs)
        if self.teacher and any(self.settings.loyalty):
            straying = (mean.tanh() - self.teacher(inputs)).square().mean(0)
            actor_loss = actor_loss + straying @ mean.new_tensor(self.settings.loyalty)
        alpha_loss = -self._log_alpha * (log_prob.detach().mean() + self.settings.target_entropy)
        self._actor_optimiser.descend(actor_loss + alpha_loss)


def _sample(mean: Tensor, log_std: Tensor) -> tuple[Tensor, Tensor]:
    """An action from the tanh-squashed Gaussian, and its log probability."""
    noise = torch.randn_like(mean)
    raw = torch.addcmul(mean, log_std.exp(), noise)
    log_gaussian = -0.5 * noise.square() - 0.5 * math.log(2 * math.pi) - log_std
    log_squash = 2 * (math.log(2) - raw - functional.softplus(-2 * raw))
    return raw.tanh(), (log_gaussian - log_squash).sum(1)
