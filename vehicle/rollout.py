"""The runner for training, evaluation and tuning: a pilot and a world, in turn, with nothing between them."""

from collections.abc import Iterator

import numpy as np

from vehicle.episodes import EpisodeRules, Referee, Reward, Step
from vehicle.pilot import Pilot
from vehicle.world import World


def rollout(world: World, pilot: Pilot, rules: EpisodeRules, reward: Reward) -> Iterator[tuple[Step, np.ndarray]]:
    """Endless steps, each with the commands that answered it. A car whose episode ends starts another."""
    pilot.start(world.info)
    referee = Referee(world.info, rules, reward)
    commands = np.zeros((world.info.cars, 2), np.float32)
    while True:
        step = referee.judge(world.observe(), commands)
        commands = pilot.step(step.observation, commands)
        world.act(commands)
        if step.ended.any():
            world.reset(step.ended)
        yield step, commands
