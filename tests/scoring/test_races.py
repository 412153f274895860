import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

import kiang
from kiang.cli import main
from kiang.evaluation import evaluate_pilot
from kiang.worlds import WorldRequest
from tests.drivers import LineKeeper


def race_of(*pilots, world="sim:oval", **options):
    entries = [(str(number), pilot) for number, pilot in enumerate(pilots)]
    return kiang.Race(entries, world, request=WorldRequest(frames=False), **options)


def finish(race):
    while not race.over:
        race.step()
    return race.standings()


def test_the_faster_pilot_passes_and_wins():
    race = race_of(LineKeeper(0.4, 0.2), LineKeeper(0.55, -0.2), laps=2)
    winner, second = finish(race)
    assert (winner.car, winner.laps, second.laps) == (1, 2, 2)
    assert winner.finish_time < second.finish_time == pytest.approx(race.seconds, abs=0.06)
    assert winner.contacts == second.contacts == winner.rescues == 0
    assert race.completed == 1


def test_a_car_bumps_the_one_ahead_and_never_drives_through_it():
    race, closest = race_of(LineKeeper(0.3), LineKeeper(0.6), laps=1), np.inf
    for _ in range(60):
        race.step()
        closest = min(closest, np.hypot(*np.subtract(*race.boxes()[:, :2])))
    assert all(standing.contacts > 0 for standing in race.standings())
    assert closest > 0.9 * race.boxes()[0, 4]


def test_a_car_that_leaves_the_lane_waits_and_rejoins_where_it_was():
    person = kiang.Person()
    race = race_of(person, laps=None)
    person.throttle, person.steering = 0.5, 1
    while not race.standings()[0].rescues:
        race.step()
    left_at, person.steering = race.standings()[0].metres, 0
    for _ in range(30):
        race.step()
    assert race.standings()[0].metres == pytest.approx(left_at, abs=0.1)
    for _ in range(25):
        race.step()
    assert race.standings()[0].metres > left_at + 0.3
    assert not race.over


def test_a_pilot_that_never_moves_does_not_hold_up_the_result():
    winner, parked = finish(race_of(LineKeeper(0.55), LineKeeper(0), laps=1))
    assert winner.laps == 1
    assert (parked.laps, parked.finish_time) == (0, None)


def test_a_seed_repeats_its_race_and_a_road_is_raced_once():
    first, again = (finish(race_of(LineKeeper(0.5), LineKeeper(0.55), world="sim:traffic", seed=4)) for _ in range(2))
    assert first == again
    assert first[0].laps == 1
    assert first[0].contacts > 0


def test_the_command_races_and_films(tmp_path):
    (tmp_path / "ring.csv").write_text(
        "".join(f"{np.cos(a):.3f},{np.sin(a):.3f},0.4,0.4\n" for a in np.arange(0, 6.2, 0.1))
    )
    arguments = ["race", "pretrained", "--world", f"sim:{tmp_path / 'ring.csv'}", "--laps", "1", "--json"]
    result = CliRunner().invoke(main, [*arguments, "--video", str(tmp_path / "race.webm")])
    [standing] = json.loads(result.stdout)["standings"]
    assert (standing["name"], standing["laps"]) == ("pretrained", 1)
    assert cv2.VideoCapture(str(tmp_path / "race.webm")).get(cv2.CAP_PROP_FRAME_COUNT) > 20 * standing["finish_time"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--world", "carracing"], "built-in simulator"),
        (["--world", "sim:oval", "--traffic", "50"], "too short for 51 cars"),
        (["random"] * 16, "1 to 16 pilots"),
        (["--video", "race.mp4"], ".webm"),
    ],
)
def test_a_race_that_cannot_be_held_says_why(arguments, message):
    result = CliRunner().invoke(main, ["race", "random", *arguments])
    assert result.exit_code == 1
    assert message in result.stderr


def test_the_shipped_traffic_pilot_passes_slower_cars():
    assert evaluate_pilot(kiang.load_pilot("traffic"), "sim:traffic", 20)["clean"] >= 18
    [standing] = finish(race_of(kiang.load_pilot("traffic"), world="sim:circuit", laps=1, traffic=3))
    assert (standing.laps, standing.contacts, standing.rescues) == (1, 0, 0)
