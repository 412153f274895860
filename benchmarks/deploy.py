"""Deploys through a real sshd on loopback, with real wheels: how long a new pilot takes, and what a cut leaves.

python -m benchmarks.deploy [--pilots 5] [--cuts 20] [--seed 0] [--keep DIR]
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from tests.fake_phone import FakePhone
from tests.scratch_pi import DESTINATION, SETTINGS, ScratchPi, new_pilot

_STAGES = {"Phone page": "too late", "Switching": "after the check", "Checking": "in the check", "": "before the check"}


class Laptop:
    def __init__(self, pi: ScratchPi, keep: Path | None) -> None:
        self._folder = pi.folder / "laptop"
        self._env = os.environ | pi.laptop | ({"XDG_CONFIG_HOME": str(keep.resolve())} if keep else {})
        (self._folder / "car.toml").write_text(SETTINGS)

    def start(self, pilot: str) -> subprocess.Popen:
        command = [sys.executable, "-m", "kiang", "deploy", DESTINATION, "--pilot"]
        command.append(str(new_pilot(self._folder / f"{pilot}.pilot")))
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self._folder, env=self._env, **output)

    def deploy(self, pilot: str) -> float:
        """Seconds from launch until it has exited, by when the new release's phone page is up."""
        process, started = self.start(pilot), time.monotonic()
        said = process.communicate()[0]
        assert process.returncode == 0 and "Phone page" in said, said
        return time.monotonic() - started


def driving_pilot(pi: ScratchPi) -> str:
    """It asks the loop itself, and fails unless frames are going through it."""
    with FakePhone(pi.wait_until_ready()) as phone:
        pi.car.wait_for(lambda: phone.pictures > 1, 60)
        return phone.status["pilot"]


def cut(pi: ScratchPi, laptop: Laptop, name: str, share: float, seconds: float, kill: bool) -> str:
    """Cuts at this share of the time that a deploy is connected for. Returns what became of the release."""
    before, sent = driving_pilot(pi), pi.wifi.sent
    process = laptop.start(name)
    pi.car.wait_for(lambda: pi.wifi.sent > sent, 60)
    time.sleep(share * seconds)
    pi.wifi.cut(kill)
    said = process.communicate()[0]
    pi.car.wait_for(lambda: not pi.wifi.busy, 120)
    after = driving_pilot(pi)
    assert after in (before, name) and (pi.home / f"current/pilots/{after}.pilot").exists()
    stage = next(stage for words, stage in _STAGES.items() if words in said)
    return f"{stage}, the {'new' if after == name else 'old'} release drove"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pilots", type=int, default=5)
    parser.add_argument("--cuts", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="keep the laptop's wheels here, for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ScratchPi(folder) as pi:
        laptop = Laptop(pi, arguments.keep)
        print(f"A stock system: {laptop.deploy('first'):.1f} s, with apt faked")
        times = [laptop.deploy(f"pilot{number}") for number in tqdm(range(arguments.pilots), "Pilots")]
        seconds = statistics.median(times)
        print(f"A new pilot: {seconds:.2f} s (slowest of {len(times)}: {max(times):.2f} s)")
        chance, outcomes = random.Random(arguments.seed), Counter()
        for number in tqdm(range(arguments.cuts), "Cuts"):  # every other one kills the car's installer too
            outcomes[cut(pi, laptop, f"cut{number}", chance.uniform(0, 0.85), seconds, kill=number % 2 == 1)] += 1
        for outcome, count in outcomes.items():
            print(f"{count} cuts {outcome}")
        if outcomes:
            laptop.deploy("last")
            print(f"The next deploy worked, and the car drives with its pilot, {driving_pilot(pi)}")


if __name__ == "__main__":
    main()
