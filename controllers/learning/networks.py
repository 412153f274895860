"""The networks that the learners share."""

import copy
import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from controllers.actions import ACTION_SIZE
from controllers.policy_shape import PolicyShape
from srl.encoder import Encoder
from vehicle.world import STEERING

LOG_STD_RANGE = (-4.0, 0.5)
GREY_LEVELS_PER_UNIT = 64.0


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


class Actor(nn.Module):
    """The network in a pilot's file.

    A continuous one gives the mean and log standard deviation of an action before it is squashed by tanh. A discrete
    one gives a score for each choice, and the share of choices that an exploring pilot should make at random.
    """

    epsilon: Tensor

    def __init__(self, shape: PolicyShape, encoder: Encoder | None = None, dropout: float = 0.0) -> None:
        """`dropout` follows each convolution."""
        super().__init__()
        self.shape, self.input_shape = shape, shape.input_shape(encoder)
        self.reading_size = shape.sense(encoder).shape[0]
        self.body = _body(shape, self.input_shape, dropout)
        self.head = nn.Linear(shape.hidden[-1], shape.output_size if shape.actions.discrete else 2 * ACTION_SIZE)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.bias.zero_()
            if shape.actions.discrete:
                self.register_buffer("epsilon", torch.zeros(1))
            else:
                self.head.bias[ACTION_SIZE:] = -0.7

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.head(self.body(inputs))
        if self.shape.actions.discrete:
            return outputs, self.epsilon
        mean, log_std = outputs.split(ACTION_SIZE, dim=1)
        return mean, log_std.clamp(*LOG_STD_RANGE)

    @torch.no_grad()
    def spread_evenly(self, std: float) -> None:
        """Explore as widely in every state."""
        self.head.weight[ACTION_SIZE:], self.head.bias[ACTION_SIZE:] = 0, math.log(std)

    def steering_change(self, mean: Tensor, inputs: Tensor) -> Tensor:
        """The mean square of the step from the last steering, where it sees that (CAPS, Mysore et al., 2021)."""
        if self.shape.observe == "pixels" or not self.shape.history:
            return mean.new_zeros(())
        last = (inputs[:, -1] if self.shape.stack else inputs)[:, self.reading_size + STEERING]
        return (mean[:, STEERING].tanh() - last / self.shape.actions.max_steering).square().mean()


class Contrast(nn.Module):
    """A stack of pictures as bytes in; all their planes, about their mean brightness, out."""

    def forward(self, pictures: Tensor) -> Tensor:
        planes = pictures.flatten(1, 2).contiguous(memory_format=torch.channels_last).float()
        return (planes - planes.mean((1, 2, 3), keepdim=True)).div_(GREY_LEVELS_PER_UNIT)


class Memory(nn.Module):
    """A gated recurrent layer's state, after it has read a sequence."""

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self.gru = nn.GRU(input_size, size, batch_first=True)

    def forward(self, sequence: Tensor) -> Tensor:
        return self.gru(sequence)[1][0]


def _body(shape: PolicyShape, input_shape: tuple[int, ...], dropout: float) -> nn.Sequential:
    body, widths = nn.Sequential(), [math.prod(input_shape), *shape.hidden]
    if shape.observe == "pixels":
        pixels, widths[0] = shape.pixels, math.prod(shape.pixels.feature_shape)
        body.append(Contrast())
        planes = pairwise([pixels.frames * pixels.shape[0], *pixels.channels])
        for (before, after), kernel, stride in zip(planes, pixels.kernels, pixels.strides, strict=True):
            pooling = [nn.MaxPool2d(2)] * pixels.pool
            body.extend([nn.Conv2d(before, after, kernel, stride), *pooling, nn.ReLU(), nn.Dropout(dropout)])
    if shape.recurrent:
        widths.pop(0)
        body.append(Memory(input_shape[-1], widths[0]))
    elif shape.stack:
        body.append(nn.Flatten())
    return body.extend(layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.ReLU()))


class CriticInput(nn.Module):
    """What a critic is shown: any truth, the pilot's past commands, and its reading if `with_reading` or no truth."""

    def __init__(self, actor: Actor, truth_size: int, with_reading: bool) -> None:
        super().__init__()
        with_reading, pixels = with_reading or not truth_size, actor.shape.observe == "pixels"
        self._eyes = copy.deepcopy(actor.body) if pixels and with_reading else None
        self._columns = None if pixels else slice(0 if with_reading else actor.reading_size, None)
        seen = actor.input_shape[-1] - self._columns.start if self._columns else with_reading * actor.head.in_features
        self.size = seen + truth_size

    def forward(self, inputs: Tensor, truth: Tensor) -> Tensor:
        if self._columns:
            return torch.cat([(inputs[:, -1] if inputs.ndim > 2 else inputs)[:, self._columns], truth], dim=1)
        return torch.cat([self._eyes(inputs), truth], dim=1) if self._eyes else truth


class Critics(nn.Module):
    """Several value networks, evaluated together in one batched product per layer."""

    def __init__(self, input_size: int, hidden: Sequence[int], layer_norm: bool = False, count: int = 2) -> None:
        super().__init__()
        shapes = list(pairwise([input_size, *hidden, 1]))
        self.weights = nn.ParameterList(torch.empty(count, i, o).uniform_(-(i**-0.5), i**-0.5) for i, o in shapes)
        self.biases = nn.ParameterList(torch.zeros(count, 1, o) for _, o in shapes)
        self._layers = list(zip(self.weights, self.biases, strict=True))
        self._count, self._layer_norm = count, layer_norm

    def forward(self, *inputs: Tensor) -> Tensor:
        """Values [critics, batch] of a state, or of a state and an action."""
        x = torch.cat(inputs, dim=1).expand(self._count, -1, -1)
        for weight, bias in self._layers[:-1]:
            x = torch.baddbmm(bias, x, weight)
            x = (functional.layer_norm(x, x.shape[-1:]) if self._layer_norm else x).relu_()
        weight, bias = self._layers[-1]
        return torch.baddbmm(bias, x, weight).squeeze(2)
