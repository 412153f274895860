import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from controllers.learned_pilot import LearnedPilot
from controllers.learning.checkpoint import read_checkpoint
from controllers.learning.experience import check_trainable
from kiang.training.recipes import preset
from parts.recordings.reader import open_recording
from tests.training import training, wait_until
from vehicle.errors import KiangError
from vehicle.run_folder import run_folder
from vehicle.world import Observation, WorldInfo


@contextmanager
def simulator(folder):
    """The built-in one, in real time behind the Donkey protocol."""
    command = [sys.executable, "-P", "-m", "kiang", "sim", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=folder) as process:
        try:
            process.world = re.search(r"donkey://127\.0\.0\.1:\d+", process.stderr.readline())[0]
            yield process
        finally:
            process.kill()


def learning(process):
    """Wait until the learner has had its first steps."""
    wait_until(lambda: process.poll() is not None or "steps," in process.said())
    assert process.poll() is None, process.said()


def test_from_nothing_through_a_dead_simulator_and_ctrl_c_to_a_pilot(tmp_path):
    out = tmp_path / "p.pilot"
    options = ["--encoder", "new", "--set", "new_encoder.frames=30", "--set", "new_encoder.steps=5"]
    with simulator(tmp_path) as server, training(out, "--world", server.world, *options) as process:
        wait_until(lambda: "2/3" in process.said())
        server.kill()
        assert process.wait(120) == 1
    assert "Repeat the command to go on with" in process.said()
    assert len(open_recording(run_folder(out) / "frames-donkey")) == 30

    with simulator(tmp_path) as server, training(out, "--world", server.world, *options) as process:
        learning(process)
        driver = psutil.Process(process.pid)
        [learner] = driver.children()
        if sys.platform == "linux":
            has_torch = [any("libtorch" in area.path for area in each.memory_maps()) for each in (driver, learner)]
            assert has_torch == [False, True]
        server.kill()
        assert process.wait(60) == 1
        assert not learner.is_running()
    first = read_checkpoint(out).header["steps"]
    assert f"resume from step {first:,}" in process.said()
    assert "Collecting" not in process.said()

    with simulator(tmp_path) as server:
        with training(out, "--world", server.world, *options) as process:
            learning(process)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        assert f"Resuming after {first:,} steps" in process.said()
        second = read_checkpoint(out).header["steps"]
        assert second > first

        with training(out, "--world", server.world, *options, "--steps", second + 20) as process:
            assert process.wait(120) == 0, process.said()
    assert LearnedPilot.load(out).made["steps"] == second + 20
    assert read_checkpoint(out).arrays["buffer/reward"].shape == (second + 20, 2)
    assert read_checkpoint(out).arrays["updates"][0] > 20


@pytest.mark.parametrize(("missing", "says"), [("frame", "camera frames"), ("offset", "cross-track error")])
@pytest.mark.parametrize("learner", ["sac", "ppo", "dqn", "ddpg"])
def test_a_world_that_cannot_teach_is_refused(learner, missing, says):
    seen = Observation(**dict.fromkeys({"time", "first", "frame", "offset", "speed"} - {missing}, 0))
    with pytest.raises(KiangError, match=f"nothing can be trained by driving in the lake: it sends no {says}"):
        check_trainable(seen, WorldInfo("the lake"), preset("frugal", None, learner))
