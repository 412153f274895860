"""The networks of the autoencoder and the VAE."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from srl.encoder import EncoderShape

_COLOUR_STRIDE = 8


class EncoderNetwork(nn.Module):
    """Frames as bytes [batch, height, width, 3] in; the latent's mean and log variance out.

    If it has a lane, two more follow: the lane with its expected error, and the horizon with the on-track logit.
    """

    def __init__(self, shape: EncoderShape) -> None:
        super().__init__()
        self.edges = nn.Conv2d(3, shape.channels[0], 4, 2)
        self.convolutions = nn.Sequential()
        for inputs, outputs in pairwise(shape.channels):
            block = [nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
            self.convolutions.extend(block)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        with torch.no_grad():
            features = self.eval()._features(torch.zeros(1, shape.view.height, shape.view.width, 3)).shape[1]
        self.dense = nn.Sequential(
            nn.Linear(features, shape.hidden),
            nn.LayerNorm(shape.hidden),
            nn.SiLU(),
            nn.Linear(shape.hidden, shape.hidden),
            nn.SiLU(),
        )
        self.mean = nn.Linear(shape.hidden, shape.latent_size)
        self.log_variance = nn.Linear(shape.hidden, shape.latent_size)
        nn.init.constant_(self.log_variance.bias, -5)
        # The lane is read from the latent, which makes the latent carry it to the policy.
        self.lane = nn.Linear(shape.latent_size, shape.lane_size + 1) if shape.lane_size else None
        self.sight = nn.Linear(shape.hidden, 2) if shape.lane_size else None

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        hidden = self.dense(self._features(frames))
        mean, log_variance = self.mean(hidden), self.log_variance(hidden)
        if self.lane is None or self.sight is None:
            return mean, log_variance
        return mean, log_variance, self.lane(mean), self.sight(hidden)

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [weight for weight in (*self.convolutions.parameters(), *self.dense.parameters()) if weight.ndim > 1]

    def _features(self, frames: Tensor) -> Tensor:
        # Filters that sum to zero, on log brightness, answer to contrast whatever the light. Taking their size makes
        # dark tape on a pale floor look like pale tape on a dark one. A few single pixels carry the colours.
        light = (frames.float() + 20).log_().permute(0, 3, 1, 2)
        filters = 3 * (self.edges.weight - self.edges.weight.mean((2, 3), keepdim=True))
        edges = functional.conv2d(light, filters, self.edges.bias, stride=2).abs()
        colours = light[:, :, _COLOUR_STRIDE // 2 :: _COLOUR_STRIDE, _COLOUR_STRIDE // 2 :: _COLOUR_STRIDE]
        return torch.cat([self.convolutions(edges).flatten(1), 0.4 * (colours.flatten(1) - 4.5)], dim=1)


class DecoderNetwork(nn.Module):
    """A latent in. Out: the picture from 0 to 1, then, if it has a lane, each pixel's logit of being road."""

    def __init__(self, shape: EncoderShape) -> None:
        super().__init__()
        self._size = (shape.view.height, shape.view.width)
        self._seed_shape = (math.ceil(shape.view.height / 8), math.ceil(shape.view.width / 8), 32)
        self.dense = nn.Sequential(nn.Linear(shape.latent_size, shape.hidden), nn.SiLU())
        self.seed = nn.Linear(shape.hidden, math.prod(self._seed_shape))
        self.enlarge = nn.Sequential(
            nn.ConvTranspose2d(32, 24, 4, 2, 1),
            nn.ReLU(inplace=True),
            nn.ConvTranspose2d(24, 16, 4, 2, 1),
            nn.ReLU(inplace=True),
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._has_road = shape.lane_size > 0
        planes = 3 + self._has_road
        self.blocks = nn.Linear(16, 2 * 2 * planes)
        self.blocks.weight.data = self.blocks.weight.data[:planes].repeat(4, 1)  # alike at first, so no chequerboard
        nn.init.zeros_(self.blocks.bias)
        self.tint = nn.Linear(shape.hidden, 3)

    def forward(self, latent: Tensor) -> tuple[Tensor, ...]:
        hidden = self.dense(latent)
        seed = self.seed(hidden).relu().view(-1, *self._seed_shape).permute(0, 3, 1, 2)
        blocks = self.blocks(self.enlarge(seed).permute(0, 2, 3, 1))
        _, rows, columns, depth = blocks.shape
        planes = (
            blocks.view(-1, rows, columns, 2, depth // 2).transpose(2, 3).reshape(-1, 2 * rows, 2 * columns, depth // 4)
        )
        planes = planes[:, : self._size[0], : self._size[1]]
        picture = planes[..., :3] + (0.4 + 0.2 * self.tint(hidden))[:, None, None]
        return (picture, 4 * planes[..., 3]) if self._has_road else (picture,)
