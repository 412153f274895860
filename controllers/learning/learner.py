"""What the trainer asks of a learning algorithm, and the bookkeeping that they all share."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from controllers.learning.experience import Experience
from controllers.learning.messages import State
from controllers.learning.networks import Actor
from controllers.learning.recipe import LearnerSettings, ReplaySettings
from controllers.learning.replay import ReplayBuffer

_SAMPLED_AT_ONCE = 2**20  # numbers; drawing many batches together is quicker


class Batch(NamedTuple):
    """`Transitions`, on the learner's device."""

    inputs: Tensor
    truth: Tensor
    action: Tensor
    reward: Tensor
    discount: Tensor
    next_inputs: Tensor
    next_truth: Tensor


class Learner(ABC):
    """Takes experience, and improves the weights of `actor`."""

    teacher: Callable[[Tensor], Tensor] | None = None
    """The actions of the pilot that it started from."""

    def __init__(
        self, settings: LearnerSettings, actor: Actor, others: Iterable[nn.Module], buffer: ReplayBuffer, seed: int
    ) -> None:
        """`others` are its other networks, which it moves to the actor's device."""
        self.actor, self.device, self.buffer = actor, actor.head.weight.device, buffer
        self.rng = np.random.default_rng(seed)
        self.updates = self.warm_up = 0
        self._settings, self._networks = settings, nn.ModuleList([actor, *others]).to(self.device)
        self._optimisers: list[Optimiser] = []
        self._owed = 0.0

    @abstractmethod
    def learn(self, new_steps: int, progress: float) -> dict[str, float]:
        """Do the updates that `new_steps` control steps pay for, `progress` (0 to 1) into the run. Returns metrics."""

    def remember(self, moment: Experience) -> None:
        self.buffer.add(moment)

    @property
    def actor_may_change(self) -> bool:
        return self.updates > self.warm_up

    def optimiser(self, *networks: nn.Module, pace: float = 1.0) -> "Optimiser":
        """At `pace` times the learning rate."""
        self._optimisers.append(Optimiser(networks, pace * self._settings.learning_rate))
        return self._optimisers[-1]

    def anneal(self, progress: float) -> None:
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * min(1.0, max(2 * (1 - progress), 0.05))

    def replay(self, settings: ReplaySettings, new_steps: int, progress: float) -> Iterator[Batch]:
        """One batch for each update that is owed, with its rewards scaled."""
        self._owed += new_steps * settings.updates_per_step
        self.anneal(progress)
        at_once = max(_SAMPLED_AT_ONCE // (settings.batch_size * int(np.prod(self.actor.input_shape))), 1)
        while self._owed >= 1 and self.buffer.can_sample():
            count = min(int(self._owed), at_once)
            self._owed -= count
            sample = self.buffer.sample(count * settings.batch_size, self.rng)
            sample.reward[sample.discount == 0] -= settings.caution * min(max(4 * progress - 1, 0), 1)
            whole = Batch(*map(self.tensor, sample))
            whole.reward.mul_(settings.reward_scale)
            self.blur(whole.inputs, whole.next_inputs)
            for batch in zip(*(column.split(settings.batch_size) for column in whole), strict=True):
                self.updates += 1
                yield Batch(*batch)

    def blur(self, *inputs: Tensor) -> None:
        if self._settings.latent_noise and self.actor.shape.observe == "latent":
            for latent in (values[..., : self.actor.reading_size] for values in inputs):
                latent.add_(torch.randn_like(latent), alpha=self._settings.latent_noise)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def take_over(self, earlier: State | None) -> None:
        """For an actor that already drives: reuse its critics if they fit, or fit new ones before it may change."""
        ours, theirs = torch_state(self._networks), earlier or {}
        if all(name in theirs and theirs[name].shape == array.shape for name, array in ours.items()):
            actor = copy.deepcopy(self.actor.state_dict())  # the pilot is the run's best actor, not its last
            load_torch_state(theirs, self._networks)
            self.actor.load_state_dict(actor)
        else:
            self.warm_up = self._settings.critic_warm_up

    def state(self) -> State:
        """Everything needed to carry on."""
        counts = {"updates": np.array([self.updates, self.warm_up])}
        return counts | torch_state(self._networks, *self._optimisers) | nested("buffer", self.buffer.state())

    def load_state(self, state: State) -> None:
        load_torch_state(state, self._networks, *self._optimisers)
        self.updates, self.warm_up = state["updates"].tolist()
        self.buffer.load_state(section("buffer", state))


class Optimiser(torch.optim.Adam):
    def __init__(self, networks: Iterable[nn.Module], learning_rate: float) -> None:
        self._weights = [weight for network in networks for weight in network.parameters()]
        super().__init__(self._weights, learning_rate, betas=(0.9, 0.99), fused=True)

    def descend(self, loss: Tensor, only: nn.Module | None = None) -> None:
        """One step on its own weights, or on `only` some of them, computing no gradient for any others."""
        weights = list(only.parameters()) if only else self._weights
        for weight, gradient in zip(weights, torch.autograd.grad(loss, weights, allow_unused=True), strict=True):
            weight.grad = None if gradient is None else gradient.contiguous()  # a fused step reads it flat
        self.step()


class Target(nn.Module):
    """A copy of a network that follows it slowly."""

    def __init__(self, network: nn.Module, polyak: float) -> None:
        super().__init__()
        self.network, self._polyak = copy.deepcopy(network).requires_grad_(False), polyak
        self._ours: list[Tensor] = list(self.network.parameters())
        self._theirs: list[Tensor] = list(network.parameters())

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.network(*inputs)

    @torch.no_grad()
    def follow(self) -> None:
        torch._foreach_lerp_(self._ours, self._theirs, self._polyak)


def nested(prefix: str, state: State) -> State:
    return {f"{prefix}/{name}": value for name, value in state.items()}


def section(prefix: str, state: State) -> State:
    """The inverse of `nested`."""
    return {name.removeprefix(f"{prefix}/"): value for name, value in state.items() if name.startswith(f"{prefix}/")}


def torch_state(networks: nn.Module, *optimisers: torch.optim.Optimizer) -> State:
    tensors = {f"weights/{name}": tensor for name, tensor in networks.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser{number}/{index}/{name}": tensor for name, tensor in moments.items()}
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}


def load_torch_state(state: State, networks: nn.Module, *optimisers: torch.optim.Optimizer) -> None:
    networks.load_state_dict({name: torch.tensor(value) for name, value in section("weights", state).items()})
    for number, optimiser in enumerate(optimisers):
        moments: dict[int, dict[str, torch.Tensor]] = {}
        for key, value in section(f"optimiser{number}", state).items():
            index, name = key.split("/")
            moments.setdefault(int(index), {})[name] = torch.tensor(value)
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
