"""A trained encoder, as the car runs it: frames in, latents out, with no PyTorch."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from srl.graph import Graph
from vehicle.bundle import Bundle, read_bundle
from vehicle.errors import KiangError
from vehicle.pilot import Percept, Pilot
from vehicle.settings import Settings, Widths, check_weights
from vehicle.view import View
from vehicle.world import WorldInfo


class EncoderShape(Settings):
    kind: Literal["vae", "ae"] = "vae"
    """A variational autoencoder, or a plain one."""
    view: View = View()
    latent_size: int = Field(32, ge=2, le=1024)
    channels: Widths = (8, 24, 32)
    """Of each convolution. Each halves the picture."""
    hidden: int = Field(128, ge=8, le=4096)
    """Width of the dense layers."""
    lane_size: int = Field(0, ge=0, le=1024)
    """How many values describe the lane ahead. Training takes it from the frames' labels."""

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if min(self.view.width, self.view.height) < 2 ** len(self.channels) + 2:
            raise ValueError(f"the view is too small to be halved by {len(self.channels)} convolutions")
        features = self.channels[-1] * self.view.width * self.view.height // 4 ** len(self.channels)
        check_weights(2 * features * self.hidden)
        return self


class Encoder:
    def __init__(self, shape: EncoderShape, graph: Graph, decoder: bytes, made: dict[str, Any]) -> None:
        view = shape.view
        if graph.input_shape != (view.height, view.width, 3) or graph.output_shapes[0] != (shape.latent_size,):
            raise KiangError("its encoder does not have the view and latent size that it states")
        self.shape, self.graph, self.made = shape, graph, made
        self._decoder = decoder

    @classmethod
    def load(cls, path: Path) -> Self:
        """From an encoder file, or out of a pilot."""
        bundle = read_bundle(path, "encoder", "pilot")
        try:
            return cls.unpack(bundle)
        except KiangError as error:
            raise KiangError(f"{path} cannot be used: {error}") from error

    @classmethod
    def unpack(cls, bundle: Bundle) -> Self:
        entry = bundle.manifest.get("encoder")
        if not isinstance(entry, dict) or not {"encoder", "decoder"} <= set(bundle.graphs):
            raise KiangError("it holds no encoder")
        shape = EncoderShape.parse(entry.get("shape"), "encoder")
        return cls(shape, Graph(bundle.graphs["encoder"]), bundle.graphs["decoder"], entry.get("made", {}))

    def pack(self) -> Bundle:
        manifest = {"encoder": {"shape": self.shape.model_dump(), "made": self.made}}
        return Bundle("encoder", manifest, {"encoder": self.graph.model, "decoder": self._decoder})

    def speaks_like(self, other: "Encoder") -> bool:
        """Whether a policy that knows the latents of `other` can read this one's."""
        return self.graph.model == other.graph.model or self.made.get("line", 0) == other.made.get("line", 1)

    @cached_property
    def decoder(self) -> Graph:
        return Graph(self._decoder)

    def perceive(self, frames: np.ndarray, world: WorldInfo) -> Percept:
        frames = world.fitted(frames, self.shape.view)
        latent, _, *labels = self.graph(frames)
        if not labels:
            return Percept(frames, latent)
        lane, sight = labels
        return Percept(
            frames,
            latent,
            lane=lane[:, :-2].reshape(len(lane), -1, 2),
            half_width=lane[:, -2],
            lane_error=np.abs(lane[:, -1]),
            horizon=sight[:, 0],
            confidence=_sigmoid(sight[:, 1]),
        )

    def decode(self, latents: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """What the encoder kept of each frame, as RGB bytes, and how surely each pixel is lane, from 0 to 1.

        The second is None unless it learned from the simulator.
        """
        picture, *road = self.decoder(latents)
        return as_bytes(picture), _sigmoid(road[0]) if road else None


def encoder_of(pilot: Pilot | None) -> Encoder | None:
    """The one that a pilot sees through, if it has one."""
    return getattr(pilot, "encoder", None)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def as_bytes(pictures: np.ndarray) -> np.ndarray:
    """From the decoder's range, 0 to 1."""
    return (pictures.clip(0, 1) * 255).round().astype(np.uint8)
