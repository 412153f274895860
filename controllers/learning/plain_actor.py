"""An actor made of nothing but numbers, for weights that come from another computer."""

import math
from itertools import pairwise

import numpy as np

from controllers.actions import ACTION_SIZE
from controllers.policy_shape import PolicyShape
from srl.encoder import Encoder
from srl.graph import Weights
from vehicle.errors import KiangError

MOST_WEIGHTS, MOST_LAYERS = 500_000, 4
_LARGEST_WEIGHT = 100.0  # with the limits above, no sum can overflow
_LOUDEST_LOG_STD, _SILENT_LOG_STD = math.log(0.4), -30.0
_FLOAT = np.dtype("<f4")


def flattened(weights: Weights) -> bytes:
    """An `Actor`'s, as `PlainActor.take` reads them."""
    return b"".join(array.astype(_FLOAT).tobytes() for array in weights.values())


class PlainActor:
    """Works out what `Actor` does, in NumPy. Unlike a graph, it takes the same short time whatever it is sent."""

    def __init__(self, shape: PolicyShape, encoder: Encoder | None) -> None:
        actions, hidden = shape.actions, shape.hidden
        needs_speed = shape.speedometer or actions.hold_speed
        if shape.observe != "latent" or needs_speed or shape.stack or shape.holds or actions.discrete:
            raise KiangError(
                "a pilot that learns on the car sees one latent and its past commands, with no speed, "
                "and gives continuous actions for every frame; leave out the options that ask for another kind"
            )
        input_size = shape.input_size(encoder)
        self.input_shape, self.output_shapes = (input_size,), [(ACTION_SIZE,), (ACTION_SIZE,)]
        self.exploring = False
        """Whether its actions have any noise."""
        self._sizes = list(pairwise([input_size, *hidden, 2 * ACTION_SIZE]))
        self.count = sum((before + 1) * after for before, after in self._sizes)
        if self.count > MOST_WEIGHTS or len(hidden) > MOST_LAYERS:
            raise KiangError(
                f"an actor that learns on the car may have {MOST_LAYERS} hidden layers and {MOST_WEIGHTS:,} weights, "
                f"not {len(hidden)} and {self.count:,}; make policy.hidden smaller"
            )
        self._layers: list[tuple[np.ndarray, np.ndarray]] = []

    def take(self, flat: bytes) -> None:
        """Check new weights, and use them from the next call. Any thread may do so."""
        if len(flat) != self.count * _FLOAT.itemsize:
            raise KiangError(f"the car expects {self.count:,} weights, and was sent {len(flat):,} bytes")
        numbers, layers = np.frombuffer(flat, _FLOAT), []
        if not (np.abs(numbers) <= _LARGEST_WEIGHT).all():
            raise KiangError("the car refused weights that have diverged; try a lower --set sac.learning_rate")
        for before, after in self._sizes:
            matrix, bias, numbers = np.split(numbers, [before * after, (before + 1) * after])
            layers.append((matrix.reshape(after, before), bias))
        self._layers = layers

    def __call__(self, inputs: np.ndarray) -> list[np.ndarray]:
        values = inputs
        for number, (matrix, bias) in enumerate(self._layers):
            # A matrix product would wake the BLAS library's threads, and then wait for them.
            values = np.einsum("ci,oi->co", np.maximum(values, 0) if number else values, matrix) + bias
        mean, log_std = np.split(values, 2, axis=1)
        return [mean, np.minimum(log_std, _LOUDEST_LOG_STD if self.exploring else _SILENT_LOG_STD)]
