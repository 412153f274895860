"""Recorded drives as examples: what the pilot would have read, and what the driver did."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from controllers.imitation.disk_array import roomy_array
from controllers.imitation.recipe import ImitationRecipe
from controllers.imitation.viewpoints import Detour
from controllers.senses import Sense
from srl.frames import split_by_time
from vehicle.camera import Camera
from vehicle.errors import KiangError
from vehicle.pilot import Percept
from vehicle.progress import progress_bar
from vehicle.world import STEERING, THROTTLE, Observation, WorldInfo

FEWEST_FRAMES = 10
_CHUNK, _CHUNKS_AHEAD, _MOST_READERS = 32, 16, 8
_CLOSED_THROTTLE, _AT_REST, _COASTING_SECONDS = 0.02, 0.1, 1.0

Side = Literal["left", "right"]
_SIDES: dict[Side, int] = {"left": 1, "right": -1}


class Drive(NamedTuple):
    """One recording. Each array has a row per frame."""

    time: np.ndarray
    first: np.ndarray
    commands: np.ndarray
    """The steering is NaN where there is nothing to learn from. Those frames still lead up to the others."""
    speed: np.ndarray
    camera: Camera | None
    frame: Callable[[int], np.ndarray]
    side_frame: Callable[[int, Side], np.ndarray | None] | None = None

    @property
    def taught(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.commands[:, STEERING]))

    @property
    def driven(self) -> np.ndarray:
        """True where it is taught, unless the car is parked: a pilot that learns to wait there never sets off."""
        closed = np.abs(self.commands[:, THROTTLE]) < _CLOSED_THROTTLE
        coasted = self.time - np.maximum.accumulate(np.where(closed, -np.inf, self.time))
        parked = closed & np.where(np.isnan(self.speed), coasted > _COASTING_SECONDS, np.abs(self.speed) < _AT_REST)
        return np.isfinite(self.commands[:, STEERING]) & (~parked | parked[self.taught].all())

    def earlier(self, seconds: np.ndarray) -> np.ndarray:
        """For each frame, the numbers of those nearest to so many seconds before it, since the last pause."""
        numbers = np.arange(len(self.time))
        nearest = np.interp(self.time[:, None] - seconds, self.time, numbers).round().astype(int)
        return np.maximum(nearest, np.maximum.accumulate(numbers * self.first)[:, None])


class Examples(NamedTuple):
    inputs: np.ndarray
    commands: np.ndarray
    correction: np.ndarray
    """Further steering, to the right, for a view from beside the driver's line."""


class Demonstrations:
    """All the drives end to end, split by time. Its readings may be larger than memory."""

    def __init__(self, drives: Sequence[Drive], recipe: ImitationRecipe) -> None:
        self._drives, self._recipe = drives, recipe
        self._starts = np.cumsum([0, *(len(drive.time) for drive in drives)])
        self.commands = np.concatenate([drive.commands for drive in drives])
        self.speed = np.concatenate([drive.speed for drive in drives])
        ages = np.arange(recipe.policy.stack or 1)[::-1] / recipe.policy.rate_hz
        splits, stacks = [], []
        for start, drive in zip(self._starts, drives, strict=False):
            stacks.append(start + drive.earlier(ages))
            taught, moving = drive.taught, drive.driven
            parts = [taught[part] for part in split_by_time(len(taught), recipe.held_out)]
            # Standing about at the end of a recording must not leave nothing to score.
            splits.append([start + (part[moving[part]] if moving[part].any() else part) for part in parts])
        self.training, self.held_out = (np.concatenate(parts) for parts in zip(*splits, strict=True))
        if len(self.training) < FEWEST_FRAMES:
            raise KiangError(f"{len(self.training)} frames of driving are too few to learn from; record a few laps")
        self._stacks = np.concatenate(stacks) if recipe.policy.stack else np.concatenate(stacks)[:, 0]
        self.confidence = np.ones(len(self.commands), np.float32)
        """How sure the encoder is that each frame shows a track."""

    def read(self, sense: Sense, folder: Path, rng: np.random.Generator) -> None:
        """Look at every frame from each viewpoint, as it is and mirrored. The first viewpoint is the real camera."""
        total, viewpoints = len(self.commands), self._recipe.viewpoints
        imagined = viewpoints.count(total)
        sides = len(_SIDES) * any(drive.side_frame for drive in self._drives)
        self._corrections = np.zeros((total, 1 + imagined + sides), np.float32)
        kind = np.uint8 if self._recipe.policy.observe == "pixels" else np.float32
        per_frame = 2 * self._corrections.shape[1]
        self._readings, stored = roomy_array(total * per_frame, sense.shape, kind, folder), 0
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_READERS)) as pool, progress_bar("Reading", total) as bar:
            for start, drive in zip(self._starts, self._drives, strict=False):
                detours = [viewpoints.detour(drive.time, rng) for _ in range(imagined)]
                for number, detour in enumerate(detours, 1):
                    self._corrections[start : start + len(drive.time), number] = viewpoints.correction(detour)
                chunks = np.split(np.arange(len(drive.time)), range(_CHUNK, len(drive.time), _CHUNK))
                read_chunk = functools.partial(self._read_chunk, sense, drive, start, detours)
                for first in range(0, len(chunks), _CHUNKS_AHEAD):
                    for readings in pool.map(read_chunk, chunks[first : first + _CHUNKS_AHEAD]):
                        self._readings[stored : stored + len(readings)] = readings
                        stored += len(readings)
                        bar.update(len(readings) // per_frame)

    def _read_chunk(
        self, sense: Sense, drive: Drive, start: int, detours: Sequence[Detour], numbers: np.ndarray
    ) -> np.ndarray:
        """In the order of frame, viewpoint and mirroring."""
        percepts = [_perceive(sense, views) for views in self._views(sense, drive, start, numbers, detours)]
        if percepts[0].confidence is not None:
            self.confidence[start + numbers] = percepts[0].confidence
        pairs = [(percept.latent, sense.mirrored(percept.latent, percept)) for percept in percepts]
        return np.moveaxis(np.array(pairs), 2, 0).reshape(-1, *sense.shape)

    def sample(self, frames: np.ndarray, rng: np.random.Generator) -> Examples:
        """These frames, each from a random viewpoint and perhaps mirrored."""
        count, recipe = len(frames), self._recipe
        viewpoint = rng.integers(1, self._corrections.shape[1], count) * (rng.random(count) < recipe.viewpoints.share)
        return self._examples(frames, viewpoint, (rng.random(count) < recipe.mirror).astype(int))

    def as_recorded(self, frames: np.ndarray) -> Examples:
        return self._examples(frames, *np.zeros((2, len(frames)), int))

    def _examples(self, frames: np.ndarray, viewpoint: np.ndarray, mirrored: np.ndarray) -> Examples:
        stacks, commands, sign = self._stacks[frames], self.commands[frames], (1 - 2 * mirrored).astype(np.float32)
        commands[:, STEERING] *= sign
        each = (-1, 1)[: stacks.ndim]
        place = stacks, viewpoint.reshape(each), mirrored.reshape(each)
        inputs = self._readings[np.ravel_multi_index(place, (*self._corrections.shape, 2))]
        return Examples(inputs, commands, sign * self._corrections[frames, viewpoint])

    def _views(
        self, sense: Sense, drive: Drive, start: int, numbers: np.ndarray, detours: Sequence[Detour]
    ) -> Iterator[np.ndarray]:
        view = sense.view
        assert view
        frames = np.array([view.fit(drive.frame(number), drive.camera) for number in numbers])
        yield frames
        camera = view.camera if view.remaps(drive.camera) else drive.camera
        for detour in detours:
            yield detour.views(frames, numbers, view, camera or Camera())
        for viewpoint, side in zip(range(1 + len(detours), self._corrections.shape[1]), _SIDES, strict=False):
            views = frames.copy()  # the centre camera stands in for a side picture that was not kept
            for i, number in enumerate(numbers):
                if drive.side_frame and (frame := drive.side_frame(number, side)) is not None:
                    views[i] = view.fit(frame, drive.camera)
                    self._corrections[start + number, viewpoint] = _SIDES[side] * self._recipe.viewpoints.side_steering
            yield views


def _perceive(sense: Sense, frames: np.ndarray) -> Percept:
    seen = Observation(np.zeros(len(frames)), np.ones(len(frames), bool), frames)
    percept = sense.perceive(seen, WorldInfo("recording", len(frames), view=sense.view))
    assert percept
    return percept
