"""The networks that the continuous learners share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from controllers.actions import ACTION_SIZE

_LOG_STD_RANGE = (-4.0, 0.5)


class Actor(nn.Module):
    """The mean and log standard deviation of an action before it is squashed by tanh."""

    def __init__(self, input_size: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.input_size = input_size
        layers = [layer for sizes in pairwise([input_size, *hidden]) for layer in (nn.Linear(*sizes), nn.ReLU())]
        self.body = nn.Sequential(*layers)
        self.head = nn.Linear(hidden[-1], 2 * ACTION_SIZE)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.bias.copy_(torch.tensor([0.0] * ACTION_SIZE + [-0.7] * ACTION_SIZE))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self.head(self.body(inputs)).split(ACTION_SIZE, dim=1)
        return mean, log_std.clamp(*_LOG_STD_RANGE)


class Critics(nn.Module):
    """Several Q networks, evaluated together in one batched product per layer."""

    def __init__(self, state_size: int, hidden: Sequence[int], layer_norm: bool = False, count: int = 2) -> None:
        super().__init__()
        shapes = list(pairwise([state_size + ACTION_SIZE, *hidden, 1]))
        self.weights = nn.ParameterList(torch.empty(count, i, o).uniform_(-(i**-0.5), i**-0.5) for i, o in shapes)
        self.biases = nn.ParameterList(torch.zeros(count, 1, o) for _, o in shapes)
        self._layers = list(zip(self.weights, self.biases, strict=True))
        self._count, self._layer_norm = count, layer_norm

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        """Values [critics, batch]."""
        x = torch.cat([state, action], dim=1).expand(self._count, -1, -1)
        for weight, bias in self._layers[:-1]:
            x = torch.baddbmm(bias, x, weight)
            x = (functional.layer_norm(x, x.shape[-1:]) if self._layer_norm else x).relu_()
        weight, bias = self._layers[-1]
        return torch.baddbmm(bias, x, weight).squeeze(2)
