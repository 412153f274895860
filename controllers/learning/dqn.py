"""Deep Q-learning (Mnih et al., 2015) with n-step returns, double targets (van Hasselt et al., 2016) and a dueling
head (Wang et al., 2016)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from controllers.learning.learner import Batch, Learner, Target
from controllers.learning.networks import Actor
from controllers.learning.recipe import DqnSettings
from controllers.learning.replay import ReplayBuffer


class QNetwork(nn.Module):
    """The actor's scores are Q or, if it is dueling, the advantages. A pilot has no use for the state's value."""

    def __init__(self, actor: Actor, dueling: bool) -> None:
        super().__init__()
        self.body, self.scores = actor.body, actor.head
        self.value = nn.Linear(actor.head.in_features, 1) if dueling else None

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.body(inputs)
        scores = self.scores(features)
        return scores if self.value is None else scores + (self.value(features) - scores.mean(1, keepdim=True))


class Dqn(Learner):
    def __init__(self, settings: DqnSettings, actor: Actor, truth_size: int, seed: int) -> None:
        self.settings = settings
        self._q = QNetwork(actor, settings.dueling)
        self._target = Target(self._q, settings.polyak)
        buffer = ReplayBuffer(settings.buffer_size, settings.return_steps, settings.gamma, actor.shape.stack)
        super().__init__(settings, actor, [self._q, self._target], buffer, seed)
        self._optimiser = self.optimiser(self._q)
        actor.epsilon.fill_(settings.first_epsilon)

    def learn(self, new_steps: int, progress: float) -> dict[str, float]:
        settings = self.settings
        epsilon = np.interp(progress, (0, settings.exploring_share), (settings.first_epsilon, settings.last_epsilon))
        self.actor.epsilon.fill_(float(epsilon))
        metrics: dict[str, Tensor] = {}
        for batch in self.replay(settings, new_steps, progress):
            metrics = self._update(batch)
        return {name: value.mean().item() for name, value in metrics.items()}

    def _update(self, batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad():
            next_values = self._target(batch.next_inputs)
            best = (self.actor(batch.next_inputs)[0] if self.settings.double else next_values).argmax(1, keepdim=True)
            target = batch.reward + batch.discount * next_values.gather(1, best)[:, 0]
        value = self._q(batch.inputs).gather(1, batch.action[:, None])[:, 0]
        loss = functional.smooth_l1_loss(value, target)
        if self.actor_may_change:
            self._optimiser.descend(loss)
        elif self._q.value:
            self._optimiser.descend(loss, only=self._q.value)
        self._target.follow()
        return {"critic_loss": loss, "value": target, "epsilon": self.actor.epsilon}
