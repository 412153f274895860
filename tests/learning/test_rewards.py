import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.actions import Actions, SteeringAverage
from controllers.learned_pilot import LearnedPilot
from kiang.commands.train import SHAPINGS
from kiang.training.recipes import PilotRecipe
from sim_bridge.rewards import RewardSettings
from tests.pilots import untrained_pilot_file
from vehicle.car import Car
from vehicle.episodes import EpisodeRules, Referee
from vehicle.errors import KiangError
from vehicle.world import Observation, WorldInfo

WORLD = WorldInfo("test", car=Car(top_speed=4))
LIMITS = Actions(min_throttle=0.4, max_throttle=0.6)


def drive(moves, **settings):
    """The steps of one episode. Each move is (steering, throttle, fields of the observation that follows)."""
    referee = Referee(WORLD, EpisodeRules(), RewardSettings(**settings).build(LIMITS))
    steps = []
    for number, (steering, throttle, fields) in enumerate([(0, 0, {"offset": moves[0][2].get("offset", 0)}), *moves]):
        fields = {"time": number / 20, "first": number == 0, "speed": 2.0, "offset": 0.0, "half_width": 0.5} | fields
        seen = Observation(**{name: np.array([value]) for name, value in fields.items()})
        steps.append(referee.judge(seen, np.array([[steering, throttle]], np.float32)))
    return steps[1:]


def pay(*moves, **settings):
    return drive(moves, **settings)[-1].reward[0]


ASIDE, CRASH = {"offset": -0.25}, {"crashed": True}


@pytest.mark.parametrize(
    ("terms", "moves", "expected"),
    [
        ("progress", [(0, 0.5, {})], 0.5),
        ("progress", [(0.2, 0.5, ASIDE)], 0.5 * 0.75 - 1.5 * 0.04),
        ("progress", [(0, 0.5, CRASH)], -30),
        ("centred-speed", [(0, 0.5, ASIDE)], 1.0),
        ("centred-speed", [(0, 0.5, ASIDE | {"speed": -1.0})], -1.0),
        ("Centred_Speed", [(0, 0.5, CRASH)], -1.0),
        ("average-throttle", [(0, 0.4, ASIDE), (0, 0.6, ASIDE)], 1 + 0.2 * 0.5 * 0.5 / 0.6),
        ("average-throttle", [(0, 0.4, {}), (0, 0.6, CRASH)], -12.5),
        ("last-throttle", [(0, 0.4, ASIDE), (0, 0.6, ASIDE)], 1.1),
        ("last-throttle", [(0, 0.4, {}), (0, 0.6, CRASH)], -15),
        ("last-throttle", [(0, 0.05, CRASH)], -10),
        ("cross-track", [(0, 0.5, ASIDE)], -math.log(1.25)),
        ("cross-track", [(0, 0.5, CRASH)], -30),
        ("centred-speed + 2 * cross-track", [(0, 0.5, ASIDE)], 1 - 2 * math.log(1.25)),
    ],
)
def test_each_reward_follows_its_formula(terms, moves, expected):
    assert pay(*moves, terms=terms) == pytest.approx(expected, rel=1e-5)


def test_a_limit_far_beyond_the_lane_does_not_dull_the_pull_to_the_centre():
    assert pay((0, 0.5, ASIDE | {"half_width": 8.0}), max_half_width=0.5) == pay((0, 0.5, ASIDE))


@pytest.mark.parametrize(
    ("shaping", "steering", "share"),
    [
        ({"threshold": 0.15}, 0.1, 1),
        ({"threshold": 0.15}, -0.2, 0.5),
        ({"gaussian": 1}, 0, 1),
        ({"gaussian": 1}, 1, 0.607),
    ],
)
def test_shaping_shrinks_a_reward_and_leaves_a_penalty(shaping, steering, share):
    assert pay((steering, 0.5, {}), terms="centred-speed", **shaping) == pytest.approx(2 * share, abs=0.001)
    assert pay((steering, 0.5, CRASH), terms="centred-speed", **shaping) == -1


def test_without_progress_only_the_way_along_the_lane_counts():
    steps = drive([(0, 0.5, {}), (0, 0.5, {"offset": 0.06}), (0, 0.5, {"offset": 0.06, "speed": -2.0})])
    assert [step.observation.progress[0] for step in steps] == pytest.approx([0.1, 0.18, 0.08])


def test_without_progress_a_parked_car_still_stalls():
    assert [step.failed[0] for step in drive([(0, 0, {"speed": 0.0})] * 60)] == [False] * 59 + [True]


def test_a_users_own_function_joins_the_sum(tmp_path):
    (tmp_path / "mine.py").write_text("def brisk(move):\n    return move.command[:, 1]\n")
    assert pay((0, 0.5, {}), terms=f"progress + 3*{tmp_path}/mine.py:brisk") == pytest.approx(2.0)


@pytest.mark.parametrize(
    ("terms", "says"),
    [
        ("progres", "did you mean progress"),
        ("", "choose from"),
        ("lots*progress", "NUMBER\\*NAME"),
        ("nan*progress", "NUMBER\\*NAME"),
        ("score", "reports no score"),
        ("absent.py:f", "a file that exists"),
        ("mine.py", "FILE.py:FUNCTION"),
        ("mine.py:absent", "no function called absent"),
        ("mine.py:broken", "ZeroDivisionError"),
        ("mine.py:silent", "finite number"),
    ],
)
def test_a_bad_reward_is_explained(terms, says, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("broken = lambda move: 1 / 0\nsilent = lambda move: None\n")
    with pytest.raises(KiangError, match=says):
        pay((0, 0.5, {}), terms=terms)


@pytest.mark.parametrize("frames_per_period", [1, 2, 3])
def test_the_moving_average_spans_the_same_time_at_any_frame_rate(frames_per_period):
    average, full_lock = SteeringAverage(1, 3, 20), np.array([[1, 0.5]], np.float32)
    times = np.arange(4 * frames_per_period) / 20 / frames_per_period
    smoothed = np.array([average.smooth(full_lock, np.array([time]), np.array([time == 0]))[0] for time in times])
    assert smoothed[::frames_per_period, 0] == pytest.approx([1 / 3, 2 / 3, 1, 1])
    assert (smoothed[:, 1] == 0.5).all()
    assert average.smooth(full_lock, np.array([0.2]), np.array([True]))[0, 0] == pytest.approx(1 / 3)


@given(st.floats(-1, 1), st.floats(-1, 1), st.floats(-0.5, 0.5), st.floats(0.001, 0.2))
def test_commands_keep_within_their_limits(steering, throttle, applied, elapsed):
    limits = LIMITS.model_copy(update={"max_steering": 0.5, "max_steering_rate": 6.0})
    [command] = limits.commands(np.array([[steering, throttle]]), np.array([[applied, 0]]), np.array([elapsed]))
    assert abs(command[0]) <= 0.5 + 1e-9
    assert abs(command[0] - applied) <= 6 * elapsed + 1e-9
    assert 0.4 - 1e-9 <= command[1] <= 0.6 + 1e-9


def test_shaping_that_changes_the_command_travels_in_the_pilot_file(tmp_path):
    path = untrained_pilot_file(tmp_path / "p.pilot")
    plain, shaped = LearnedPilot.load(path), LearnedPilot.load(path)
    actions = PilotRecipe().overridden([SHAPINGS["moving-average"], SHAPINGS["rate-limit"]]).policy.actions
    shaped.shape = shaped.shape.model_copy(update={"actions": actions})
    shaped.save(path)
    shaped = LearnedPilot.load(path)
    seen = Observation(np.zeros(1), np.ones(1, bool), frame=np.full((1, 120, 160, 3), 90, np.uint8))
    ours, theirs = (pilot.step(seen, np.zeros((1, 2), np.float32))[0, 0] for pilot in (shaped, plain))
    assert shaped.shape.actions.max_steering_rate == 6
    assert ours == pytest.approx(theirs / 3)
    assert ours != 0
