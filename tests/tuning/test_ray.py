import json
import subprocess
import time

import optuna

from tests.hardware.helpers import KIANG
from tests.ray_cluster import LOOPBACK, RayCluster, kill, runs


def test_a_node_that_is_killed_midway_loses_no_finished_trial(tmp_path):
    with RayCluster() as cluster:
        _, second = cluster.start_node(), cluster.start_node()
        options = ["--world", "sim:oval", "--trials", "4", "--ray", cluster.address, "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([*KIANG, "tune", "pid", *options], cwd=tmp_path, env=cluster.driver_env, **pipes) as tune:
            try:
                said = [next(line for line in tune.stderr if "complete" in line)]
                assert cluster.listening() == {LOOPBACK}
                while not runs(second, "run_trial"):
                    assert tune.poll() is None, "the second node was never seen to run a trial"
                    time.sleep(0.02)
                kill(second)
                said += tune.stderr.readlines()
                assert tune.wait() == 0, "".join(said)
                result = json.loads(tune.stdout.read().splitlines()[-1])
            finally:
                tune.kill()

    assert "Running a trial again" in "".join(said)
    assert (result["trials"], result["failed"]) == (4, 0)
    study = optuna.load_study(study_name=None, storage=f"sqlite:///{tmp_path}/pid-preset.toml.run/study.db")
    reported = [line.split(": ")[-1].split()[0] for line in said if "complete:" in line or "pruned:" in line]
    assert sorted(reported) == sorted(f"{trial.value:.4g}" for trial in study.trials)
    assert result["score"] == study.best_value
