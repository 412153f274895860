"""Labelled frames for training an encoder: cars dropped anywhere in the lane, also off line and about to crash."""

from collections.abc import Iterator

import numpy as np

from sim_bridge.builtin.simulator import Simulator, Starts
from srl.frames import Frames, FrameSource
from vehicle.view import View
from vehicle.world import Purpose

_ANYWHERE = Starts(offset=1.1, heading_deg=50, along_open_track=0.6)
_BATCHES_AT_ONCE = 8  # placing cars costs about the same for few as for many
_VALIDATION_FRAMES = 512


def simulated_frames(track: str, view: View, batch: int, seed: int) -> FrameSource:
    """Each frame has a new place, camera mount and look."""

    def batches(purpose: Purpose, size: int, at_once: int) -> Iterator[Frames]:
        cars = size * at_once
        world = Simulator(track, cars=cars, seed=seed, purpose=purpose, view=view, starts=_ANYWHERE)
        while True:
            observation, road = world.observe_with_road()
            assert road is not None
            lane = np.column_stack([observation.need("lane").reshape(cars, -1), observation.need("half_width")])
            arrays = (observation.need("frame"), road, lane.astype(np.float32))
            yield from map(Frames, *(np.split(array, at_once) for array in arrays))
            world.reset(np.ones(cars, bool))

    return FrameSource(batches("practise", batch, _BATCHES_AT_ONCE), next(batches("validate", _VALIDATION_FRAMES, 1)))
