"""Muon (Jordan et al., 2024): momentum whose update is made orthogonal. It gets more out of each frame than Adam.

PyTorch's own takes no convolutions, and works in bfloat16, which most laptop processors emulate slowly.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_NEWTON_SCHULZ_STEPS = 4
_A, _B, _C = 3.4445, -4.775, 2.0315


class Muon:
    def __init__(self, weights: Iterable[nn.Parameter], decay: float) -> None:
        self._momenta = {weight: torch.zeros_like(weight) for weight in weights}
        self._decay = decay

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for weight, momentum in self._momenta.items():
            if weight.grad is not None:
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                update = _orthogonalised(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
                weight.mul_(1 - learning_rate * self._decay).sub_(update.view(weight.shape), alpha=learning_rate)


def _orthogonalised(matrix: Tensor) -> Tensor:
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=_B, alpha=_C), x, beta=_A)
    return x
