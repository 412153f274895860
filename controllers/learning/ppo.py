"""Proximal policy optimisation (Schulman et al., 2017), with generalised advantage estimation.

The cars drive on while it learns, so a rollout comes from an earlier policy than the one to stay close to. Its samples
are weighted to make up for that (Hilton et al., 2022).
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from controllers.actions import ACTION_SIZE
from controllers.learning.experience import Experience
from controllers.learning.learner import Learner
from controllers.learning.networks import LOG_STD_RANGE, Actor, CriticInput, Critics
from controllers.learning.recipe import PpoSettings
from controllers.learning.replay import ReplayBuffer

_HEAVIEST_SAMPLE = 2.0
_LARGEST_LOG_RATIO = 1.0  # the clip alone puts no bound on a bad action that has grown likelier (Ye et al., 2020)
_LEAST_MOMENTS = 2
_NEARLY_ONE = 1 - 1e-6


class Ppo(Learner):
    def __init__(self, settings: PpoSettings, actor: Actor, truth_size: int, seed: int) -> None:
        self.settings = settings
        self._state = CriticInput(actor, truth_size, settings.critic_latent)
        self._critic = Critics(self._state.size, settings.critic_hidden, settings.critic_layer_norm, 1)
        buffer = ReplayBuffer(4 * settings.rollout_steps, _LEAST_MOMENTS, settings.gamma, actor.shape.stack)
        super().__init__(settings, actor, [self._state, self._critic], buffer, seed)
        self._optimiser = self.optimiser(actor, self._critic, self._state)
        self._new_moments = self._new_steps = 0
        if not actor.shape.actions.discrete:
            actor.spread_evenly(settings.first_noise)

    def remember(self, moment: Experience) -> None:
        super().remember(moment)
        self._new_moments += 1

    def learn(self, new_steps: int, progress: float) -> dict[str, float]:
        settings = self.settings
        self._new_steps += new_steps
        if self._new_steps < settings.rollout_steps or self._new_moments < _LEAST_MOMENTS:
            return {}
        samples = self._samples(self.buffer.latest(self._new_moments + 1))
        self._new_moments = self._new_steps = 0
        self.anneal(progress)
        metrics: dict[str, Tensor] = {}
        count = len(samples[0])
        for _ in range(settings.epochs if count > 1 else 0):
            for batch in self.tensor(self.rng.permutation(count)).chunk(max(round(count / settings.batch_size), 1)):
                self.updates += 1
                metrics = self._update(*(column[batch] for column in samples))
        return {name: value.mean().item() for name, value in metrics.items()}

    @torch.no_grad()
    def _samples(self, rollout: Experience) -> list[Tensor]:
        """`rollout` is [moments, cars, ...]. Returns the arguments of `_update`, for every move that was made."""
        inputs, truth, action, explored = (
            self.tensor(column).flatten(0, 1) for column in (*rollout[:3], rollout.log_prob)
        )
        values = self._critic(self._state(inputs, truth)).view(rollout.reward.shape).cpu().numpy()
        advantages = self._advantages(rollout, values)
        moves = self.tensor(np.flatnonzero(~rollout.ended[:-1]))
        inputs, truth, action, explored = (column[moves] for column in (inputs, truth, action, explored))
        advantage, returns = (self.tensor(column).flatten()[moves] for column in (advantages, advantages + values))
        if not self.actor.shape.actions.discrete:
            action = action.clamp(-_NEARLY_ONE, _NEARLY_ONE).atanh()
        proximal = self._judge(inputs, action)[0]
        weight = (proximal - explored).exp().clamp(max=_HEAVIEST_SAMPLE)
        advantage = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-8)
        return [inputs, truth, action, proximal, weight * advantage, returns]

    def _advantages(self, rollout: Experience, values: np.ndarray) -> np.ndarray:
        settings, advantages = self.settings, np.zeros_like(values)
        targets = settings.reward_scale * rollout.reward + settings.gamma * values * ~rollout.failed
        for t in reversed(range(len(values) - 1)):
            surprise = targets[t + 1] - values[t]
            advantages[t] = (surprise + settings.gamma * settings.gae_lambda * advantages[t + 1]) * ~rollout.ended[t]
        return advantages

    def _update(
        self, inputs: Tensor, truth: Tensor, action: Tensor, proximal: Tensor, advantage: Tensor, returns: Tensor
    ) -> dict[str, Tensor]:
        settings = self.settings
        self.blur(inputs)
        loss = critic_loss = functional.mse_loss(self._critic(self._state(inputs, truth))[0], returns)
        metrics = {"critic_loss": critic_loss, "value": returns}
        if self.actor_may_change:
            log_prob, entropy, roughness = self._judge(inputs, action)
            ratio = (log_prob - proximal).clamp(max=_LARGEST_LOG_RATIO).exp()
            gain = torch.min(ratio * advantage, ratio.clamp(1 - settings.clip, 1 + settings.clip) * advantage)
            loss = critic_loss - gain.mean() - settings.entropy_weight * entropy + roughness
            metrics["entropy"] = entropy
        self._optimiser.descend(loss)
        return metrics

    def _judge(self, inputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor | float]:
        """The log probability of each action, less a constant; the policy's entropy; and its cost for roughness."""
        outputs = self.actor(inputs)[0]
        if self.actor.shape.actions.discrete:
            log_probs = outputs.log_softmax(1)
            return log_probs.gather(1, action[:, None])[:, 0], -(log_probs.exp() * log_probs).sum(1).mean(), 0.0
        log_std = self.actor.head.bias[ACTION_SIZE:].clamp(*LOG_STD_RANGE)
        log_prob = -0.5 * ((action - outputs) / log_std.exp()).square().sum(1) - log_std.sum()
        roughness = self.settings.smoothness * self.actor.steering_change(outputs, inputs)
        return log_prob, log_std.sum(), roughness + self.settings.saturation * outputs.square().mean()
