"""Labelled frames for training an encoder: cars dropped anywhere, also off line, about to crash, and lost."""

from collections.abc import Iterator

import numpy as np

from sim_bridge.builtin.simulator import Simulator
from sim_bridge.builtin.variety import Starts
from sim_bridge.tracks.catalogue import ENDLESS_ROAD, RANDOM_LOOPS
from srl.frames import Frames, FrameSource
from vehicle.view import View
from vehicle.world import Purpose

_ANYWHERE = Starts(offset=1.2, heading_deg=55, along_open_track=0.6, lost=0.06)
_BATCHES_AT_ONCE = 8  # placing cars costs about the same for few as for many
_VALIDATION_FRAMES = 1024
_LEAST_ROAD = 0.02  # share of the picture


def simulated_frames(conditions: str, track: str, view: View, batch: int, seed: int, rehearse: bool) -> FrameSource:
    """Each frame has a new place, camera and look."""

    def batches(purpose: Purpose, size: int, at_once: int) -> Iterator[Frames]:
        world = Simulator(
            RANDOM_LOOPS if track.lower() == ENDLESS_ROAD else track,  # the same bends, without a new road per frame
            conditions=conditions,
            cars=size * at_once,
            seed=seed,
            purpose=purpose,
            rehearse=rehearse,
            view=view,
            starts=_ANYWHERE,
        )
        while True:
            yield from map(Frames, *(np.split(array, at_once) for array in _labelled(world)))
            world.reset(np.ones(size * at_once, bool))

    return FrameSource(batches("practise", batch, _BATCHES_AT_ONCE), next(batches("validate", _VALIDATION_FRAMES, 1)))


def _labelled(world: Simulator) -> tuple[np.ndarray, ...]:
    seen, road, horizon = world.observe_labelled()
    half_width = seen.need("half_width")
    lane = np.column_stack([seen.need("lane").reshape(len(road), -1), half_width])
    in_view = road[:, ::2, ::2].mean(axis=(1, 2)) > 255 * _LEAST_ROAD
    following = (np.abs(seen.need("offset")) < 1.3 * half_width) & (np.abs(seen.need("heading_error")) < 1.1)
    lane[~(in_view & following)] = np.nan
    sight = np.column_stack([horizon, np.where(in_view & ~following, np.nan, in_view)])
    return seen.need("frame"), road, lane.astype(np.float32), sight.astype(np.float32)
