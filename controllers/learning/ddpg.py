"""Deep deterministic policy gradient (Lillicrap et al., 2016), with n-step returns and a critic that may see the
simulator's truth. The exploring pilot's drifting noise is the paper's Ornstein-Uhlenbeck process."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from controllers.actions import ACTION_SIZE
from controllers.learning.learner import Batch, Learner, Target
from controllers.learning.networks import Actor, CriticInput, Critics
from controllers.learning.recipe import DdpgSettings
from controllers.learning.replay import ReplayBuffer


class Ddpg(Learner):
    def __init__(self, settings: DdpgSettings, actor: Actor, truth_size: int, seed: int) -> None:
        self.settings = settings
        self._state = CriticInput(actor, truth_size, settings.critic_latent)
        self._critic = Critics(self._state.size + ACTION_SIZE, settings.critic_hidden, settings.critic_layer_norm, 1)
        self._target_actor, self._target_critic = Target(actor, settings.polyak), Target(self._critic, settings.polyak)
        buffer = ReplayBuffer(settings.buffer_size, settings.return_steps, settings.gamma, actor.shape.stack)
        others = [self._state, self._critic, self._target_actor, self._target_critic]
        super().__init__(settings, actor, others, buffer, seed)
        self._critic_optimiser = self.optimiser(self._critic, self._state)
        self._actor_optimiser = self.optimiser(actor, pace=settings.actor_pace)
        actor.spread_evenly(settings.first_noise)

    def learn(self, new_steps: int, progress: float) -> dict[str, float]:
        settings = self.settings
        metrics: dict[str, Tensor] = {}
        for batch in self.replay(settings, new_steps, progress):
            state = self._state(batch.inputs, batch.truth)
            metrics = self._update_critic(state, batch)
            if self.updates % settings.actor_interval == 0:
                self._update_actor(batch.inputs, state.detach(), progress)
        self.actor.spread_evenly(float(np.interp(progress, (0, 1), (settings.first_noise, settings.last_noise))))
        return {name: value.mean().item() for name, value in metrics.items()}

    def _update_critic(self, state: Tensor, batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad():
            next_state = self._state(batch.next_inputs, batch.next_truth)
            next_value = self._target_critic(next_state, self._target_actor(batch.next_inputs)[0].tanh())[0]
            target = batch.reward + batch.discount * next_value
        loss = functional.mse_loss(self._critic(state, batch.action)[0], target)
        self._critic_optimiser.descend(loss)
        self._target_critic.follow()
        return {"critic_loss": loss, "value": target}

    def _update_actor(self, inputs: Tensor, state: Tensor, progress: float) -> None:
        settings, mean = self.settings, self.actor(inputs)[0]
        action = mean.tanh()
        # Until the critic can be trusted it only copies its teacher, and then strays from it more and more freely.
        loss = functional.mse_loss(action, self.teacher(inputs)) if self.teacher else 0 * mean.sum()
        if self.actor_may_change:
            loyalty = float(np.interp(progress, (0, 1), (settings.loyalty, settings.last_loyalty)))
            loss = loyalty * loss - self._critic(state, action).mean()
            loss = loss + settings.saturation * mean.square().mean()
            loss = loss + settings.smoothness * self.actor.steering_change(mean, inputs)
        self._actor_optimiser.descend(loss)
        self._target_actor.follow()
