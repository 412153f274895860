"""Training the autoencoder or the VAE (Kingma and Welling, 2014) to undo augmentation."""

import itertools
import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.tensorboard import SummaryWriter

from srl.autoencoder import DecoderNetwork, EncoderNetwork
from srl.encoder import Encoder, EncoderShape, as_bytes
from srl.export import export, load_weights
from srl.frames import Frames, FrameSource
from srl.recipe import EncoderRecipe
from srl.sheets import SHEET_FRAMES, tint_road, write_sheet
from vehicle.budget import Budget
from vehicle.errors import KiangError

_BATCHES_AHEAD = 8


class _Model(nn.Module):
    def __init__(self, shape: EncoderShape, recipe: EncoderRecipe) -> None:
        super().__init__()
        self.encoder, self.decoder = EncoderNetwork(shape), DecoderNetwork(shape)
        self._variational, self._recipe = shape.kind == "vae", recipe

    def loss(self, spoilt: np.ndarray, clean: Frames) -> Tensor:
        recipe = self._recipe
        latent, log_variance = self.encoder(torch.from_numpy(spoilt))
        loss = torch.zeros(())
        if self._variational:
            loss = recipe.kl_weight * 0.5 * (latent.square() + log_variance.exp() - log_variance - 1).sum(1).mean()
            latent = latent + (log_variance / 2).exp() * torch.randn_like(latent)

        count = len(latent) if clean.lane is None else math.ceil(recipe.decoded_share * len(latent))
        picture, *road = self.decoder(latent[:count])
        target = torch.from_numpy(clean.pictures[:count]) / 255
        picture_error = functional.mse_loss(picture, target, reduction="sum") / count
        if clean.lane is None or clean.road is None or self.decoder.lane is None:
            return loss + picture_error
        target = torch.from_numpy(clean.road[:count]) / 255
        road_error = functional.binary_cross_entropy_with_logits(road[0], target, reduction="sum") / count
        errors = functional.smooth_l1_loss(
            self.decoder.lane(latent), torch.from_numpy(clean.lane), beta=0.03, reduction="none"
        )
        lane_error = (errors * _lane_weights(errors.shape[1])).sum(1).mean()
        return (
            loss
            + recipe.picture_weight * picture_error
            + recipe.road_weight * road_error
            + recipe.lane_weight * lane_error
        )

    @torch.no_grad()
    def validate(self, frames: Frames) -> tuple[dict[str, float], list[np.ndarray]]:
        """Errors on held-out frames, and the layers of a sheet."""
        picture, *labels = (out.numpy() for out in self.decoder(self.encoder(torch.from_numpy(frames.pictures))[0]))
        errors = {"picture_rmse": float(np.sqrt(np.mean((picture - frames.pictures / np.float32(255)) ** 2)))}
        shown = np.linspace(0, len(picture) - 1, min(SHEET_FRAMES, len(picture))).astype(int)
        layers = [frames.pictures[shown], as_bytes(picture[shown])]
        if labels:
            layers.append(tint_road(frames.pictures[shown], labels[0][shown] > 0))
        if labels and frames.lane is not None:
            errors["lane_error_m"] = float(np.abs(labels[1] - frames.lane)[:, 1::2].mean())
        return errors, layers


def _lane_weights(size: int) -> Tensor:
    """Near points count for more than far ones, which the picture can barely tell."""
    nearness = torch.linspace(1.5, 0.3, size // 2).repeat_interleave(2)
    return torch.cat([nearness, torch.tensor([2.0])])


def train_encoder(
    sources: Sequence[FrameSource],
    recipe: EncoderRecipe,
    budget: Budget,
    folder: Path,
    seed: int,
    made: dict[str, Any],
    start: Encoder | None = None,
) -> Encoder:
    """Learn from the sources in turn, from scratch or on from `start`. Logs and sheets go in `folder`."""
    torch.manual_seed(seed)
    lanes = [source.validation.lane for source in sources if source.validation.lane is not None]
    torch.set_num_threads(min(max((os.cpu_count() or 1) - bool(lanes), 1), 4))  # the simulator keeps one core busy
    shape = start.shape if start else recipe.shape.model_copy(update={"lane_size": lanes[0].shape[1] if lanes else 0})
    model = _Model(shape, recipe)
    if start:
        load_weights(model.encoder, start.graph)
        load_weights(model.decoder, start.decoder)
    elif model.decoder.lane is not None:
        model.decoder.lane.bias.data = torch.from_numpy(lanes[0].mean(axis=0))
    optimiser = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), fused=True)
    for stale in folder.glob("sheet_*.png"):
        stale.unlink()

    errors: dict[str, float] = {}
    with budget, SummaryWriter(str(folder)) as log:
        sheets_written = 0
        for spoilt, clean in _prepared(sources, recipe, seed):
            ramp = min(budget.progress / 0.03 + 0.02, 1, (1 - budget.progress) / 0.7)
            optimiser.param_groups[0]["lr"] = recipe.learning_rate * ramp
            optimiser.zero_grad()
            loss = model.loss(spoilt, clean)
            if not loss.isfinite():
                raise KiangError("the encoder's training diverged; lower it with --set learning_rate=0.001")
            loss.backward()
            optimiser.step()
            budget.spend(1, ", ".join(f"{name} {value:.3f}" for name, value in errors.items()))
            over = budget.over
            if over or sheets_written + 1 <= budget.progress * recipe.sheets < recipe.sheets:
                sheets_written += 1
                log.add_scalar("encoder/loss", loss.item(), budget.steps_done)
                errors = _review(model, sources, log, folder, budget.steps_done)
            if over:
                break

    examples = sources[0].validation.pictures.take(range(4), axis=0, mode="wrap")
    graph = export(model.encoder, examples)
    decoder = export(model.decoder, graph(examples)[0])
    return Encoder(shape, graph, decoder.model, made | {"seed": seed, "steps": budget.steps_done, "validation": errors})


def _review(
    model: _Model, sources: Sequence[FrameSource], log: SummaryWriter, folder: Path, step: int
) -> dict[str, float]:
    """Validate on each source. Where two give the same measure, the first source's is reported."""
    errors: dict[str, float] = {}
    for number, source in enumerate(sources):
        found, layers = model.validate(source.validation)
        suffix = f"_{number}" if number else ""
        log.add_image(
            f"encoder/sheet{suffix}",
            write_sheet(folder / f"sheet_{step:06d}{suffix}.png", *layers),
            step,
            dataformats="HWC",
        )
        errors = found | errors
    for name, value in errors.items():
        log.add_scalar(f"encoder/{name}", value, step)
    return errors


def _prepared(sources: Sequence[FrameSource], recipe: EncoderRecipe, seed: int) -> Iterator[tuple[np.ndarray, Frames]]:
    """Augmented batches, made on another thread while the last ones are learned from."""
    rng, turns = np.random.default_rng(seed), itertools.cycle(sources)

    def prepare() -> list[tuple[np.ndarray, Frames]]:
        return [recipe.augmentation.apply(next(next(turns).batches), rng) for _ in range(_BATCHES_AHEAD)]

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(prepare)
        while True:
            ready, coming = coming.result(), pool.submit(prepare)
            yield from ready
