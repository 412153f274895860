"""Drawings and forms, whatever is put in them."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kiang.commands.train import command as train
from kiang.garage.api import FieldError
from kiang.garage.drafts import Draft, Stroke, faults, outline
from kiang.garage.training_form import LEARNERS, OBSERVATIONS, REWARDS, TrainingForm, knobs
from kiang.training.recipes import chosen_recipe
from kiang.worlds import WorldRequest, open_world
from sim_bridge.tracks.catalogue import find_track
from sim_bridge.tracks.layouts import NAMED_LOOPS
from vehicle.car import Car

PLACES = st.floats(-6, 6).map(lambda metres: round(metres, 1))


def gap(track, other):
    return np.abs((track.points @ [1, 1j])[:, None] - other.points @ [1, 1j]).min(axis=1).max()


@settings(max_examples=25)
@given(st.lists(st.tuples(PLACES, PLACES), min_size=2, max_size=8))
def test_any_scribble_becomes_a_track_or_gets_a_message(points):
    try:
        track = Draft.of_stroke(Stroke(points=points, width=0.9)).track()
    except FieldError as error:
        assert error.field in ("drawing", "size")
    else:
        assert np.isfinite(np.array(outline(track)["line"], float)).all() and np.isfinite(track.curvature).all()
        assert all(fault["line"] for fault in faults(track, Car()))


@pytest.mark.parametrize("turns", [0.9, 1, 1.15])
def test_a_loop_closes_cleanly_whether_the_hand_stops_short_or_runs_on(turns):
    angles = np.linspace(0, 2 * np.pi * turns, 80)
    circle = (3 + 0.03 * angles)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    track = Draft.of_stroke(Stroke(points=circle.tolist(), width=0.9)).track()
    assert not faults(track, Car()) and track.length == pytest.approx(2 * np.pi * 3.09, rel=0.03)


@pytest.mark.parametrize("name", NAMED_LOOPS)
def test_opening_one_of_our_tracks_keeps_its_shape_and_finds_no_fault(name):
    track = find_track(name)
    edited = Draft.of_track(track).track()
    assert gap(edited, track) < track.spacing and not faults(edited, Car())


def test_published_tracks_keep_their_length_in_the_editor(evidence):
    for name in ("deepracer/reinvent_base.npy", "deepracer/Straight_track.npy", "f1tenth/Monza_centerline.csv"):
        track = find_track(str(evidence / "data/tracks" / name))
        assert Draft.of_track(track).track().length == pytest.approx(track.length, rel=0.005)


@pytest.mark.parametrize(("learner", "observe"), list(itertools.product(LEARNERS, OBSERVATIONS)))
def test_every_choice_is_a_command_that_kiang_train_takes(learner, observe):
    typed = {
        "learning_rate": "1.5e-4",
        "discount": "0.5",
        "exploration": "0.11",
        "layers": "9, 8",
        "length": "1,234",
    }
    form = TrainingForm(name="a", track="loops", learner=learner, observe=observe, settings=typed)
    options = train.commands[learner].make_context(learner, form.arguments()[2:]).params
    recipe = form.recipe().overridden(options["overrides"])
    assert (options["steps"], recipe.settings.learning_rate, recipe.policy.hidden) == (1234, 1.5e-4, (9, 8))
    assert len(options["overrides"]) == 4
    for reward in REWARDS:
        assert recipe.overridden([f"reward.terms={reward}"]).reward.build(recipe.policy.actions)


def test_the_settings_shown_are_those_that_a_run_among_traffic_would_use():
    form = TrainingForm(name="a", track="traffic", observe="lane", settings={"length": "150000"})
    with open_world("sim:traffic", WorldRequest(frames=False)) as world:
        recipe = chosen_recipe("fast", world.info, "dqn", "lane", None, [])
    assert (form.defaults()["length"], form.defaults()["discount"]) == (str(recipe.steps), str(recipe.dqn.gamma))
    assert form.arguments()[-2:] == ["--steps", "150000"]


@given(st.sampled_from(list(knobs("dqn"))), st.text("0123456789.,-e nanif:=", max_size=6))
def test_whatever_is_typed_is_taken_or_blamed_on_its_field(field, typed):
    try:
        arguments = TrainingForm(name="a", track="oval", settings={field: typed}).arguments()
    except FieldError as error:
        assert error.field == field and "--set" not in str(error)
    else:
        assert len(arguments) in (8, 10)
