"""What the trainer asks of a learning algorithm."""

from abc import ABC, abstractmethod

import torch
from torch import nn

from controllers.learning.experience import Experience
from controllers.learning.messages import State


class Learner(ABC):
    """Takes experience, and improves the weights of `actor`."""

    actor: nn.Module

    @abstractmethod
    def remember(self, moment: Experience) -> None: ...

    @abstractmethod
    def learn(self, new_steps: int, progress: float) -> dict[str, float]:
        """Do the updates that `new_steps` control steps pay for, `progress` (0 to 1) into the run. Returns metrics."""

    @abstractmethod
    def state(self) -> State:
        """Everything needed to carry on."""

    @abstractmethod
    def load_state(self, state: State) -> None: ...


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
