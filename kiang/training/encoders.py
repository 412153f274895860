"""Training an encoder on recordings, on the built-in simulator, or on both."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kiang import __version__
from kiang.pilots import pilot_path
from kiang.training.job import Job, Trained, is_wild, short_name, with_rehearsal
from kiang.worlds import is_built_in
from parts.recordings.reader import open_recording
from parts.recordings.recording import Recording
from sim_bridge.tracks.catalogue import RANDOM_LOOPS
from srl.encoder import Encoder
from srl.frames import FrameSource, recorded_frames
from srl.recipe import ADAPTING, PLAIN, RECORDED, WILD, EncoderRecipe
from srl.training import train_encoder
from vehicle.errors import KiangError
from vehicle.run_folder import run_folder, unfinished
from vehicle.view import View


def make_encoder(job: Job, data: Sequence[Path] = (), world: str | None = None) -> Trained:
    """With no recordings it learns from the simulator's random loops. One that began there keeps rehearsing them."""
    recordings = [open_recording(path) for path in data]
    start = Encoder.load(pilot_path(job.start)) if job.start else None
    if not recordings or (start and start.shape.lane_size):
        world = world or "sim"
    if start and world:
        world = with_rehearsal(world, start.made)
    recipe = _recipe(recordings, world, start).overridden(job.overrides)
    if start and recipe.shape != start.shape:
        raise KiangError(f"--from {job.start} fixes the encoder's kind, view and sizes; leave those options out")
    budget, view = job.begin("Encoder", recipe.steps), recipe.shape.view

    sources: list[FrameSource] = []
    if recordings:
        fitted = functools.partial(_fitted, recordings, view)
        sources.append(recorded_frames(list(map(len, recordings)), fitted, recipe.batch_size, job.seed))
    if world:
        from sim_bridge.builtin.snapshots import simulated_frames

        kind, _, track = world.partition(":")
        if not is_built_in(world):
            raise KiangError(f"record {world} first, with `kiang drive --record DIR`, and pass that as --data")
        sources.append(
            simulated_frames(kind.lower(), track or RANDOM_LOOPS, view, recipe.batch_size, job.seed, start is not None)
        )

    made = {
        "kiang": __version__,
        "recordings": [path.resolve().name for path in data],
        "world": world and short_name(world),
    }
    encoder = train_encoder(sources, recipe, budget, run_folder(job.out), job.seed, made, start)
    path = unfinished(job.out) if budget.interrupted and job.out.exists() else job.out
    encoder.pack().write(path)
    return Trained(path, budget.interrupted, encoder.made)


def _recipe(recordings: Sequence[Recording], world: str | None, start: Encoder | None) -> EncoderRecipe:
    if start:
        return ADAPTING.model_copy(update={"shape": start.shape})
    recipe = WILD if is_wild(world) else PLAIN if world else RECORDED
    if not recordings:
        return recipe
    # Frames from other cameras are fitted to the first one's view.
    shape = recipe.shape.model_copy(update={"view": recordings[0].through_its_camera(recipe.shape.view)})
    return recipe.model_copy(update={"shape": shape})


def _fitted(recordings: Sequence[Recording], view: View, drive: int, number: int) -> np.ndarray:
    return view.fit(recordings[drive].frame(number), recordings[drive].camera)
