import json
import os
import signal
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kiang.pilots import load_pilot
from kiang.preset_file import Preset
from kiang.tuning.ranges import extremes, parse_ranges
from kiang.tuning.search import SearchOptions, _ranges, tune
from kiang.tuning.study import Study
from kiang.tuning.subjects import Subject, subject_of
from kiang.tuning.trial import Task, run_trial
from kiang.worlds import WorldRequest
from tests.command import run_here
from vehicle.errors import KiangError


@dataclass(frozen=True)
class Hill(Subject):
    """Its score peaks at x = 0.7. Each trial leaves a line in a file, and the nth may do some mischief."""

    meaning = "height"

    def settings(self, changes=()):
        return {"x": 0.1}

    def usual_ranges(self):
        return ["x=0:1"]

    def score(self, changes, report):
        x = float(changes[0][2:]) if changes else 0.1
        with Path("trials").open("a") as log:
            log.write(f"{x}\n")
        if (number := len(Path("trials").read_text().split())) == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        if number == 5:
            raise ValueError("it diverged")
        while number == 8:  # Python drops a Ctrl-C that lands in a destructor, and a person would press it again
            os.kill(os.getppid(), signal.SIGINT)
            time.sleep(20)
        report(-abs(x - 0.7))
        return -abs(x - 0.7)


def test_a_search_outlives_a_dead_worker_and_ctrl_c_and_finds_the_peak(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    hill, out = Hill("pid", ("lookout=false", "steps=5"), 0, "sim", WorldRequest(), steps=9), Path("hill.toml")
    first = tune(hill, SearchOptions(out, trials=20, workers=1))
    assert (first["interrupted"], first["trials"], first["failed"]) == (True, 6, 1)
    assert Preset.read(out).settings == first["settings"]

    result = tune(hill, SearchOptions(out, trials=20, workers=1))
    tried = Path("trials").read_text().split()
    assert len(tried) == 22 and tried[2] == tried[3] and tried[7] == tried[8]
    assert result["trials"] == 20 and result["pruned"] > 2 and result["untuned_score"] == pytest.approx(-0.6)
    best = Preset.read(out).settings
    assert best == {"lookout": False, "steps": 9, "x": pytest.approx(0.7, abs=0.05)}
    assert result["score"] == -abs(best["x"] - 0.7)

    with pytest.raises(KiangError, match="another --search"):
        tune(hill, SearchOptions(out, trials=21, search=["x=0:2"]))
    assert Preset.read(out).settings == best


def test_a_score_that_is_no_number_is_a_failure(tmp_path, monkeypatch):
    monkeypatch.setattr(Hill, "score", lambda *_: float("nan"))
    assert run_trial(Task(Hill("pid", (), 0, "sim", WorldRequest()), (), [], tmp_path)).state == "failed"


def test_unfinished_trials_of_another_search_are_dropped(tmp_path):
    for choices in ("a/b", "c/d"):
        study = Study(tmp_path / "study.db", {"--search": choices}, parse_ranges([f"x={choices}"], {}), 0)
        assert study.begin().params["x"] in choices


@pytest.mark.parametrize("kind", ["sac", "ppo", "dqn", "ddpg", "clone", "classifier", "pid", "mpc"])
def test_every_usual_range_is_allowed(kind, tmp_path):
    data = (tmp_path,) if kind.startswith("cl") else ()
    assert len(_ranges(subject_of(kind, fixed=(), seed=0, world="sim:oval", request=WorldRequest(), data=data), ())) > 3


def test_a_learner_that_falls_behind_its_rivals_is_pruned(tmp_path):
    given = {"fixed": ("validation_episodes=2", "episode.max_seconds=1"), "observe": "rays", "steps": 4096}
    subject = subject_of("dqn", seed=0, world="sim:oval", request=WorldRequest(), **given)
    outcome = run_trial(Task(subject, ("dqn.gamma=0.9",), [{0: 1e3}] * 3, tmp_path))
    assert outcome.state == "pruned" and len(outcome.on_the_way) == 1


def test_a_preset_goes_under_the_other_options(tmp_path):
    preset, out = tmp_path / "preset.toml", tmp_path / "out.pilot"
    quick = ["steps=256", "validation_episodes=1", "episode.max_seconds=0.5", "policy.hidden=8,8", "dqn.gamma=0.5"]
    Preset.of("dqn", "rays", [*quick, "dqn.polyak=0.5"]).write(preset, "")
    options = ["--world", "sim:oval", "--preset", preset, "--out", out, "--hidden", "4", "--set", "dqn.polyak=0.25"]
    assert run_here("train", "dqn", *options).exit_code == 0
    pilot = load_pilot(out)
    dqn = pilot.made["recipe"]["dqn"]
    assert (pilot.shape.observe, pilot.shape.hidden, dqn["gamma"], dqn["polyak"]) == ("rays", (4,), 0.5, 0.25)

    assert "preset for dqn, not for pid" in run_here("calibrate", "pid", "--preset", preset, "--out", out).stderr
    preset.write_text('\ufeffkind = "PID"\r\n[settings.camera]\r\ncut = 1.5\r\n', encoding="utf-8")
    assert json.loads(run_here("calibrate", "pid", "--no-search", "--preset", preset, "--out", out, "--json").stdout)
    assert load_pilot(out).settings.camera.cut == 1.5


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('kind = "sac"\n[settings]\nreward.terms = "own.py:pay"', "may not run"),
        ('kind = "sac"\nversion = 2\nnew = 1', "newer Kiang"),
        ("[throttle]\nneutral = 370", "not a preset"),
        ("kind = ", "not valid TOML"),
    ],
)
def test_a_bad_preset_is_neither_loaded_nor_replaced(tmp_path, text, complaint):
    (path := tmp_path / "file.toml").write_text(text)
    assert complaint in run_here("train", "sac", "--preset", path, "--out", tmp_path / "a.pilot").stderr
    assert complaint in run_here("tune", "sac", "--out", path).stderr
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["sac", "--search", "sac.gama=0.8:0.9"], "did you mean gamma"),
        (["sac", "--search", "sac.gamma=0.5:2"], "--search: sac.gamma"),
        (["sac", "--search", "sac.gamma=0.9"], "NAME=LOW:HIGH"),
        (["pid", "--world", "car"], "simulator"),
        (["clone"], "--data"),
    ],
)
def test_mistakes_are_found_before_any_trial(tmp_path, options, complaint):
    assert complaint in run_here("tune", *options, "--out", tmp_path / "a.toml").stderr
    assert not list(tmp_path.iterdir())


@given(st.text("0123456789.:/-einfa= ", max_size=12), st.sampled_from([1, 0.5, None]))
def test_any_range_is_understood_or_refused(text, present):
    try:
        [values] = parse_ranges([f"x={text}"], {"x": present}).values()
    except KiangError:
        return
    assert len(extremes(values)) >= 2


@settings(max_examples=20)
@given(st.dictionaries(st.sampled_from(["steps", "sac.gamma", "a.b.c"]), st.text('a1,.-"\\#[] ', min_size=1)))
def test_a_preset_is_read_as_it_was_written(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "written.toml"
    preset = Preset.of("sac", None, [f"{name}={value}" for name, value in values.items()])
    preset.write(path, 'two\n"lines"')
    assert sorted(Preset.read(path).assignments) == sorted(preset.assignments)
    assert tomllib.loads(path.read_text())["version"] == 1
