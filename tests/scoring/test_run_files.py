import numpy as np
import pytest

from controllers.learning.run_files import (
    MOST_CHECKPOINTS,
    add_metrics,
    checkpoints,
    keep_checkpoint,
    read_metrics,
    rewind,
)
from kiang import KiangError, load_pilot
from kiang.training.job import Job
from vehicle.budget import Budget
from vehicle.run_folder import run_folder


def log(out, step):
    budget = Budget("Policy", 100, None)
    budget.resume(step, 0)
    add_metrics(out, budget, {"learning": {"loss": 1 / step, "diverged": np.nan, "note": "text"}})


def test_a_long_run_keeps_a_few_checkpoints_spread_over_all_of_it(tmp_path):
    out, pilot = tmp_path / "p.pilot", load_pilot("pid")
    for step in range(1, 61):
        keep_checkpoint(out, step, pilot)
    steps = list(checkpoints(out))
    assert (len(steps), steps[0], steps[-1]) == (MOST_CHECKPOINTS, 1, 60)
    assert np.diff(steps).max() <= 2 * 60 / MOST_CHECKPOINTS


def test_a_resumed_run_forgets_what_came_after_its_saved_state_and_a_new_one_everything(tmp_path):
    out, pilot = tmp_path / "p.pilot", load_pilot("pid")
    for step in (10, 20, 30):
        keep_checkpoint(out, step, pilot)
        log(out, step)
    rewind(out, 20)
    assert list(checkpoints(out)) == [line["step"] for line in read_metrics(out)] == [10, 20]
    rewind(out, 0)
    assert (checkpoints(out), read_metrics(out)) == ({}, [])


def test_a_run_never_deletes_the_checkpoint_that_it_starts_from(tmp_path):
    out = tmp_path / "p.pilot"
    keep_checkpoint(out, 10, load_pilot("pid"))
    with pytest.raises(KiangError, match="choose another --out"):
        Job(out, start=checkpoints(out)[10]).begin("Policy", 100)
    assert Job(tmp_path / "next.pilot", start=checkpoints(out)[10]).begin("Policy", 100).steps == 100


def test_figures_can_be_read_while_a_line_is_half_written(tmp_path):
    out = tmp_path / "p.pilot"
    rewind(out, 0)
    log(out, 10)
    with (run_folder(out) / "metrics.jsonl").open("a") as file:
        file.write('{"version": 1, "st')
    assert [line["learning"] for line in read_metrics(out)] == [{"loss": 0.1}]
    rewind(out, 10)
    log(out, 20)
    assert len(read_metrics(out)) == 2


@pytest.mark.parametrize(("line", "message"), [("[1", "damaged"), ('{"version": 2}', "newer Kiang")])
def test_figures_that_cannot_be_read_are_refused(tmp_path, line, message):
    rewind(tmp_path / "p.pilot", 0)
    (tmp_path / "p.pilot.run/metrics.jsonl").write_text(line + "\n")
    with pytest.raises(KiangError, match=message):
        read_metrics(tmp_path / "p.pilot")
