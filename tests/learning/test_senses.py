import itertools
from dataclasses import replace

import numpy as np
import pytest

from controllers.learning.apprentice import Apprentice
from controllers.learning.experience import Explorer
from controllers.learning.replay import ReplayBuffer
from controllers.senses import LaneSense, RaySense
from controllers.wanderer import Wanderer
from kiang.evaluation import evaluate_pilot
from kiang.pilots import load_pilot, pilot_path
from kiang.training.recipes import chosen_recipe, preset
from kiang.worlds import WorldRequest, open_world
from sim_bridge.builtin.simulator import Simulator
from vehicle.car import Car
from vehicle.episodes import EpisodeRules
from vehicle.errors import KiangError
from vehicle.rollout import rollout
from vehicle.world import WorldInfo


def untrained(recipe):
    return Apprentice(recipe, None, 0, {}).pilot(0)


def drive(world, pilot, steps, rules=None):
    return itertools.islice(rollout(world, pilot, rules or EpisodeRules(), lambda move: move.after.time), steps)


@pytest.fixture(scope="module")
def seen():
    *_, (step, _) = drive(Simulator("traffic", cars=6, frames=False, rays=True), Wanderer(), 60)
    return step.observation


@pytest.mark.parametrize("sense", [RaySense(), LaneSense(cars_ahead=3)])
def test_a_world_ten_times_the_size_reads_the_same(sense, seen):
    lengths = {name: 10 * getattr(seen, name) for name in ("rays", "half_width", "offset", "lane", "speed", "traffic")}
    larger = sense.read(replace(seen, **lengths), None, Car(wheelbase=2, top_speed=35))
    assert larger == pytest.approx(sense.read(seen, None, Car()), abs=1e-4)


@pytest.mark.parametrize("sense", [RaySense(), LaneSense(cars_ahead=3)])
def test_a_mirrored_reading_is_that_of_a_mirrored_world(sense, seen):
    swapped = {name: -getattr(seen, name) for name in ("offset", "heading_error", "wheel_angle")}
    swapped |= {"rays": seen.rays[:, ::-1], "lane": seen.lane * [1, -1], "traffic": seen.traffic * [1, -1, 1]}
    expected = sense.read(replace(seen, **swapped), None, Car())
    assert sense.mirrored(sense.read(seen, None, Car()), None) == pytest.approx(expected, abs=1e-4)


def test_the_learner_rebuilds_the_very_stacks_that_the_pilot_saw():
    recipe, stacks = preset("fast", None, "dqn", "pixels").overridden(["mirror=false"]), []

    class Watched(Explorer):
        def choose(self, inputs):
            stacks.append(inputs)
            return super().choose(inputs)

    explorer, buffer = Watched(untrained(recipe), recipe, 0), ReplayBuffer(120, 1, 0.9, recipe.policy.stack)
    world = Simulator("oval", cars=3, view=explorer.view)
    for number, (step, commands) in enumerate(drive(world, explorer, 70, EpisodeRules(max_seconds=1.2))):
        moment = explorer.experience(step, commands)
        world.reset(put_back := np.array([number == 45, False, False]))
        buffer.add(moment._replace(ended=moment.ended | put_back))
    assert np.array_equal(buffer.latest(36).inputs, stacks[-36:])
    assert np.array_equal(buffer.latest(99).inputs[0, :, 0], stacks[-44][:, -1])


@pytest.mark.parametrize("speed", [0.6, 1.4])
def test_a_speed_is_held_on_cars_that_differ(speed):
    recipe = chosen_recipe("fast", None, "ddpg", "lane", None, [f"policy.actions.hold_speed={speed}"])
    pilot, world, applied = untrained(recipe), Simulator("oval", cars=8, frames=False), np.zeros((8, 2))
    pilot.start(world.info)
    for _ in range(120):
        world.act(applied := pilot.step(world.observe(), applied))
    assert world.observe().speed == pytest.approx(speed, rel=0.03)


def test_a_pilot_that_learned_on_skipped_frames_decides_as_seldom_in_the_stock_game():
    with open_world("carracing", WorldRequest(frame_skip=4)) as world:
        pilot = untrained(chosen_recipe("game", world.info, "ppo", "pixels", None, []))
    with open_world("carracing") as world:
        commands = np.array([commands[0] for _, commands in drive(world, pilot, 13)])
    assert (np.flatnonzero(np.diff(commands[:, 0])) + 1).tolist() == [4, 8, 12]


def test_the_hurried_game_has_the_same_score_and_nearly_the_same_picture():
    with open_world("carracing", WorldRequest(frame_skip=4)) as hurried, open_world("carracing") as stock:
        for button in [3] * 13 + [2, 3, 1, 1, 4, 0]:
            ours, theirs = hurried.observe(), stock.observe()
            assert np.abs(ours.frame.astype(int) - theirs.frame).mean() < 0.5
            assert (ours.score, ours.time) == (pytest.approx(theirs.score), pytest.approx(theirs.time))
            command = np.array([hurried.info.own_commands[button]])
            hurried.act(command)
            for _ in range(4):
                stock.act(command)


def test_the_shipped_ray_pilot_is_small_and_laps_unseen_loops():
    assert pilot_path("rays").stat().st_size < 50_000
    assert evaluate_pilot(load_pilot("rays"), "sim", 40)["clean"] >= 38


def test_a_physical_car_refuses_a_pilot_that_needs_a_simulator():
    with pytest.raises(KiangError, match="needs a simulator's rays"):
        load_pilot("rays").start(WorldInfo("car", physical=True))
