"""MPC's solver beside CasADi with IPOPT, on problems met while racing the unseen loops, from the same warm starts.

python -m benchmarks.mpc_solve --peer PYTHON

PYTHON belongs to an environment with casadi.
"""

import argparse
import itertools
import json
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

import kiang
from controllers.tracking import mpc
from controllers.tracking.mpc_problem import Problem, solve
from kiang.worlds import WorldRequest
from vehicle.episodes import EpisodeRules
from vehicle.rollout import rollout

STEPS = 120


def problems_met(count: int) -> list[tuple[Problem, np.ndarray]]:
    """Each is one car's, with its warm start."""
    world = kiang.open_world("sim", WorldRequest(cars=10, frames=False))
    with world, mock.patch.object(mpc, "solve", wraps=solve) as solver:
        drive = rollout(world, kiang.load_pilot("mpc"), EpisodeRules(), lambda _: np.zeros(10))
        list(itertools.islice(drive, STEPS))
    met = [
        (Problem(*(field[[car]] for field in call.args[0])), call.args[1][[car]])
        for call, car in itertools.product(solver.call_args_list, range(10))
    ]
    return [met[i] for i in np.random.default_rng(0).permutation(len(met))[:count]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True)
    parser.add_argument("--problems", type=int, default=300)
    arguments = parser.parse_args()
    met, seconds, plans = problems_met(arguments.problems), [], []
    for problem, guess in met:
        started = time.process_time()
        plans.append(solve(problem, guess)[0])
        seconds.append(time.process_time() - started)

    problems, guesses = zip(*met, strict=True)
    fields = dict(zip(Problem._fields, map(np.vstack, zip(*problems, strict=True)), strict=True))
    points = fields.pop("points")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "problems.npz")
        np.savez(file, x=points.real, y=points.imag, guess=np.vstack(guesses), plan=np.vstack(plans), **fields)
        command = [arguments.peer, "-P", Path(__file__).with_name("casadi_peer.py"), file]
        peer = json.loads(subprocess.check_output(command).splitlines()[-1])

    ours = np.median(seconds)
    print(f"{'Kiang':25} median {1e3 * ours:.2f} ms, p99 {1e3 * np.percentile(seconds, 99):.2f} ms")
    for shooting in ("single", "multiple"):
        theirs = np.median(peer[shooting]["seconds"])
        print(f"{f'IPOPT, {shooting} shooting':25} median {1e3 * theirs:.2f} ms, {theirs / ours:.1f}x ours")
    excess = 100 * (peer["our_costs"] / np.minimum(peer["single"]["costs"], peer["multiple"]["costs"]) - 1)
    median, p99, worst = np.percentile(excess, [50, 99, 100])
    print(f"Our cost over IPOPT's: median {median:.3f}%, p99 {p99:.2f}%, worst {worst:.2f}%, of {len(met)} problems")
    print(f"Our worst plan takes {max(peer['our_grip']):.3f} of the grip limit")


if __name__ == "__main__":
    main()
