"""How long a pilot takes over one step, as it drives a simulated car."""

import statistics
import time

import numpy as np

from vehicle.pilot import Pilot
from vehicle.world import World


def step_seconds(pilot: Pilot, world: World, steps: int) -> float:
    """The median, from an observation to its command."""
    pilot.start(world.info)
    commands, durations = np.zeros((1, 2), np.float32), []
    for _ in range(steps):
        observation = world.observe()
        started = time.perf_counter()
        commands = pilot.step(observation, commands)
        durations.append(time.perf_counter() - started)
        world.act(commands)
        world.reset(observation.need("crashed"))
    return statistics.median(durations)
