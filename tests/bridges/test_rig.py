"""The bridges against the independent simulators, scored by their referee."""

from contextlib import closing

import numpy as np
import pytest

from kiang.assembly import assemble
from kiang.evaluation import describe, evaluate_pilot
from kiang.worlds import WorldRequest, open_world
from parts.channels import OBSERVATION
from tests.rig import LaneKeeper
from vehicle.errors import KiangError
from vehicle.pilot import Pilot

FLAT_OUT = WorldRequest(sim_set=("lockstep=true", "wait_seconds=120"))


class Steady(Pilot):
    def __init__(self, steering, throttle):
        self._command = np.array([[steering, throttle]], np.float32)

    def start(self, world):
        pass

    def decide(self, observation, percept, applied):
        return self._command


def drive(running, pilot, seconds, request=None, **options):
    with open_world(running.world, request) as world:
        loop = assemble(world, pilot, **options)
        loop.start(seconds)
    score = running.finish()
    assert score["ignored"] == [] and score["seconds"] == pytest.approx(seconds, abs=0.3)
    return loop, score


@pytest.mark.parametrize("option", ["--comma-locale", "--scene-open"])
def test_donkey_progress_agrees_with_the_referee(rig, option):
    loop, score = drive(rig("donkey", "park_asphalt", "--lockstep", option), LaneKeeper(1.3), 6)
    assert score["interventions"] == 0 and score["metres"] > 5
    assert loop.channels[OBSERVATION].progress[0] == pytest.approx(score["metres"], rel=0.03)


def test_each_put_back_is_one_departure_and_costs_no_reset(rig):
    loop, score = drive(rig("donkey", "wood_tape", "--lockstep"), Steady(0.6, 0.4), 5)
    assert loop.controls.scoreboard.departures == score["interventions"] > 1


def test_a_blind_stream_is_driven_and_reset_but_not_judged(rig):
    running = rig("donkey", "black_mat", "--lockstep", "--blind")
    results = evaluate_pilot(Steady(0, 0.3), running.world, episodes=2, seconds=1)
    assert results["clean"] is None and results["mean_return"] is None and "neither" in describe(results)
    score = running.finish()
    assert score["interventions"] == 1 and score["ignored"] == []


@pytest.mark.parametrize("options", [("pid",), ("pid", "--comma-locale"), ("mpc",)])
def test_udacity_is_driven_by_its_telemetry(rig, options):
    _, score = drive(rig("udacity", "--lockstep", "--seconds", 8, "--mode", *options), LaneKeeper(10), 8, FLAT_OUT)
    assert score["interventions"] == 0 and score["metres"] > 50


def test_eval_resets_the_pid_scene(rig):
    running = rig("udacity", "--lockstep", "--seconds", 6.1, "--mode", "pid")
    results = evaluate_pilot(LaneKeeper(10), running.world, episodes=2, seconds=3, request=FLAT_OUT)
    assert (results["clean"], results["judged_by"]) == (2, "time")
    score = running.finish()
    assert score["interventions"] == 1 and score["ignored"] == []


def test_mpc_mode_with_decimal_commas_is_refused(rig):
    with pytest.raises(KiangError, match="decimal commas"):
        open_world(rig("udacity", "--mode", "mpc", "--comma-locale").world, FLAT_OUT)


@pytest.mark.parametrize(
    ("arguments", "shape"),
    [
        (("donkey", "wood_tape"), (120, 160, 3)),
        (("udacity", "--mode", "camera", "--comma-locale"), (160, 320, 3)),
        (("udacity", "--mode", "pid"), (160, 320, 3)),
    ],
)
def test_a_tub_opens_in_donkeycar_with_the_right_signs(rig, tmp_path, arguments, shape):
    tub_v2 = pytest.importorskip("donkeycar.parts.tub_v2")
    from PIL import Image

    request, folder = FLAT_OUT if arguments[0] == "udacity" else None, tmp_path / "tub"
    loop, score = drive(rig(*arguments, "--lockstep", "--seconds", 1.2), Steady(0.3, 0.35), 1.2, request, record=folder)
    with closing(tub_v2.Tub(str(folder), read_only=True)) as tub:
        records = list(tub)
    assert len(records) == loop.ticks and score["metres"] > 0.3
    assert (records[-1]["pilot/angle"], records[-1]["pilot/throttle"]) == (0.3, 0.35)
    assert np.asarray(Image.open(folder / "images" / records[-1]["cam/image_array"])).shape == shape
    if (offset := loop.channels[OBSERVATION].offset) is not None:
        assert offset[0] < -0.02  # positive steering took the car to the right
