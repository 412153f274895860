import itertools

import gymnasium
import numpy as np
import pytest

from kiang.evaluation import evaluate_pilot
from kiang.pilots import load_pilot, needs_a_simulator, pilot_path
from kiang.training.recipes import chosen_recipe
from kiang.worlds import WorldRequest, open_world
from sim_bridge.carracing import discrete_action
from tests.rig import LaneKeeper
from vehicle.errors import KiangError
from vehicle.world import WorldInfo


def test_frames_and_score_are_the_stock_games():
    game = gymnasium.make("CarRacing-v3")
    game.reset(seed=0)
    score = 0.0
    with open_world("carracing") as world:
        start = world.observe()
        for _ in range(40):
            frame, reward, *_ = game.step(np.array([0.1, 0.5, 0], np.float32))
            score += reward
            world.act(np.array([[0.25, 0.5]]))
        seen = world.observe()
    assert start.first[0] and not seen.first[0]
    assert (seen.frame[0] == frame).all() and seen.score[0] == pytest.approx(score)
    assert seen.time[0] == pytest.approx(0.8) and seen.speed[0] > 5 and seen.progress[0] > 3
    assert seen.offset[0] < 0 and seen.heading_error[0] < 0 and seen.lane[0, 0, 1] > 0


def test_commands_choose_among_the_five_discrete_actions():
    commands = [(0.2, 0), (1, 0.5), (-1, 0), (0, 0.3), (0, -1)]
    assert list(itertools.starmap(discrete_action, commands)) == [0, 1, 2, 3, 4]


def test_in_training_leaving_the_road_is_a_crash_and_a_reset_gives_a_new_track():
    with open_world("carracing:discrete", WorldRequest(purpose="practise")) as world:
        start = seen = world.observe()
        while not seen.crashed[0]:
            assert seen.time[0] < 10
            world.act(np.array([[-1.0 * (seen.speed[0] > 15), 1.0]]))
            seen = world.observe()
        assert seen.offset[0] > seen.half_width[0]
        world.reset(seen.crashed)
        again = world.observe()
    assert again.first[0] and again.progress[0] == 0 and again.time[0] == seen.time[0]
    assert not np.allclose(again.lane, start.lane)


def test_eval_reports_the_games_score_and_does_not_cut_a_stalled_game_short():
    results = evaluate_pilot(LaneKeeper(-100), "carracing", episodes=1, seconds=3.5)
    assert (results["clean"], results["failed"], results["judged_by"]) == (0, 0, "laps")
    assert -17.5 < results["mean_return"] < -5  # 0.1 a frame, less the tiles that it starts on


def test_the_shipped_dqn_laps_an_unseen_track_of_the_stock_game():
    results = evaluate_pilot(load_pilot("carracing-dqn"), "carracing", episodes=1)
    assert results["clean"] == 1 and results["mean_return"] > 900


def test_a_pilot_from_the_game_is_kept_off_a_physical_car():
    with open_world("carracing") as world:
        assert not chosen_recipe("game", world.info, "ppo", "pixels", None, []).policy.fits_a_physical_car
    assert needs_a_simulator(pilot_path("carracing-dqn"))
    with pytest.raises(KiangError, match="learned in CarRacing"):
        load_pilot("carracing-dqn").start(WorldInfo("car", physical=True))
