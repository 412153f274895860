"""Training an encoder."""

import itertools
import os
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from srl.encoder import Encoder
from srl.export import export, load_weights
from srl.frames import Frames, FrameSource
from srl.muon import Muon
from srl.objective import Objective
from srl.recipe import EncoderRecipe
from srl.sheets import write_sheet
from vehicle.budget import Budget
from vehicle.errors import KiangError

_BATCHES_AHEAD = 8
_MUON_RATE = 8  # times Adam's
_SETTLED = 0.95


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
    # PyTorch's threads spin while they wait for each other, so asking for every core is ten times slower on a busy one.
    torch.set_num_threads(min(max((os.cpu_count() or 1) // 2, 1), 4))
    shape = start.shape if start else recipe.shape.model_copy(update={"lane_size": lanes[0].shape[1] if lanes else 0})
    model = Objective(shape, recipe, start)
    if start:
        load_weights(model.encoder, start.graph)
        load_weights(model.decoder, start.decoder)
    elif model.encoder.lane is not None:
        model.encoder.lane.weight.data *= 0.3
        model.encoder.lane.bias.data[:-1] = torch.from_numpy(np.nanmean(lanes[0], axis=0))
    matrices = model.encoder.hidden_matrices()
    others = [weight for weight in model.parameters() if not any(weight is matrix for matrix in matrices)]
    muon, adam = Muon(matrices, decay=0.02), torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)
    for stale in folder.glob("sheet_*.png"):
        stale.unlink()

    errors: dict[str, float] = {}
    with budget, SummaryWriter(str(folder)) as log:
        sheets_written = 0
        for spoilt, clean in _prepared(sources, recipe, seed):
            ramp = min(budget.progress / 0.03 + 0.02, 1, (1 - budget.progress) / 0.7)
            rate = adam.param_groups[0]["lr"] = recipe.learning_rate * ramp
            # Batch statistics differ between sources. The end of a run, and all of an adaptation, uses fixed ones.
            model.train(start is None and budget.progress < _SETTLED)
            model.zero_grad()
            loss = model.loss(spoilt, clean)
            if not loss.isfinite():
                raise KiangError("the encoder's training diverged; lower it with --set learning_rate=0.001")
            loss.backward()
            muon.step(_MUON_RATE * rate)
            adam.step()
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
    # Encoders of one line keep each other's latents, so they can serve the same policy.
    line = start.made.get("line") if start else zlib.crc32(graph.model)
    made = made | {"seed": seed, "steps": budget.steps_done, "validation": errors, "line": line}
    return Encoder(shape, graph, decoder.model, made)


def _review(
    model: Objective, sources: Sequence[FrameSource], log: SummaryWriter, folder: Path, step: int
) -> dict[str, float]:
    """Validate on each source. Where two give the same measure, the first source's is reported."""
    errors: dict[str, float] = {}
    for number, source in enumerate(sources):
        found, layers = model.eval().validate(source.validation)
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
