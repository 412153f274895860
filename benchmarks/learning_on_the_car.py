"""`kiang train sac --world link://` teaching the car's own loop, in the independent simulator, over bad Wi-Fi.

KIANG_EVIDENCE=... KIANG_RIG_PYTHON=... python -m benchmarks.learning_on_the_car

The loop takes the rig for a physical car, with the throttle cap raised, and gets only its frames. A script takes over
when the car's centre crosses the lane's edge. The link delays each way by 100 ms, and drops out for 2 s in every 20.

All times are on the rig's clock. It runs in lock step, and the learner's process gets at most one second of one core
for each of its seconds, so the computer may be busy with other work. --real-time runs on the wall clock instead.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.minded_car import Lap, MindedCar
from benchmarks.rig import WORLDS, running_rig, world_file
from kiang import assemble, load_pilot, open_world
from kiang.driving import prompt_loop
from kiang.link import add_link
from parts.link.keys import pair
from parts.link.tuition import PILOT_NAME
from tests.fake_wifi import FakeWifi
from vehicle.driving_config import DrivingConfig

DELAY, DROP_OUT, DROP_OUT_EVERY = 0.1, 2.0, 20.0
FIRST_LAP_SECONDS, SLOWEST_CLEAN_LAP = 150.0, 2.5
BASELINE_SECONDS, LEARNING_SECONDS, TRIAL_SECONDS = 32.0, 300.0, 120.0
_LONGEST_PAUSE = 0.3  # the rig leaves lock step after 0.5 s


class Learner:
    """The real command, as a process. As a part in lock step, it holds each frame until that has had its CPU time."""

    def __init__(self, wifi: FakeWifi, folder: Path, options: list[Any], frame_seconds: float) -> None:
        command = ["kiang", "train", "sac", "--world", f"link://127.0.0.1:{wifi.port}", "--out", folder / "car.pilot"]
        self._log, self._frame_seconds, self._allowance = folder / "learner.log", frame_seconds, 0.0
        with self._log.open("w") as log:
            self._process = psutil.Popen(
                [sys.executable, "-P", "-m", *map(str, command + options)], stdout=log, stderr=subprocess.STDOUT
            )
        self.cpu_seconds = 0.0

    @property
    def finished(self) -> bool:
        if self._process.poll():
            sys.exit(self._log.read_text())
        return self._process.returncode == 0

    def take_turn(self) -> None:
        """Time that it did not use is lost, and time that it overran is owed."""
        give_up = time.monotonic() + _LONGEST_PAUSE
        self._allowance = min(self._allowance, self.cpu_seconds) + self._frame_seconds
        with suppress(psutil.NoSuchProcess):
            self._process.resume()
            while time.monotonic() < give_up:
                time.sleep(0.005)
                self.cpu_seconds = sum(self._process.cpu_times()[:2])
                if self.cpu_seconds >= self._allowance:
                    self._process.suspend()
                if self._process.status() != psutil.STATUS_RUNNING:
                    break

    def close(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._process.kill()
        self._process.wait()


class Trial:
    """A part that takes one step of a script after each frame."""

    def __init__(self, world: str, folder: Path, given: argparse.Namespace, resources: ExitStack) -> None:
        stated = world_file(world)
        self._reference, self._folder, self._given, self._resources = (
            stated["reference_lap_s"],
            folder,
            given,
            resources,
        )
        timing = [] if given.real_time else ["--lockstep"]
        rig = resources.enter_context(running_rig("donkey", world, "--seconds", 3600, *timing))
        simulator = resources.enter_context(open_world(rig.world))
        car = self._car = MindedCar(simulator, stated["track"]["width"] / 2)
        config = DrivingConfig().overridden([f"safety.throttle_cap={given.cap}", "link.listen=127.0.0.1:0"])
        self._drive = assemble(car, load_pilot("pretrained"), config=config, home=folder, put_back=False)
        car.safety = self._drive.controls.safety
        pair(folder)
        port = add_link(self._drive, config, folder)
        clock = time.monotonic if given.real_time else lambda: car.time
        self._wifi = resources.enter_context(closing(FakeWifi(port, DELAY, clock)))
        self._learner: Learner | None = None
        self._result: dict[str, Any] = {}

    def measure(self, start: str) -> dict[str, Any]:
        self._script = self._from_pretrained() if start == "pretrained" else self._from_random()
        self._drive.add(self)
        with prompt_loop():
            self._drive.start()
        return self._result

    def run(self) -> None:
        self._drive.on = next(self._script, False) is None
        if self._learner and not self._learner.finished and not self._given.real_time:
            self._learner.take_turn()

    def _from_random(self) -> Iterator[None]:
        """With the run's usual length, of which only the beginning is driven."""
        car, longest = self._car, SLOWEST_CLEAN_LAP * self._reference
        began = yield from self._start_learner()
        while not (laps := [lap for lap in car.clean_laps if lap.seconds <= longest]):
            if car.time - began > 2 * FIRST_LAP_SECONDS:
                break
            yield from self._learn(began)
        self._result |= {
            "first_clean_lap_at": round(laps[0].ended - began, 1) if laps else None,
            "lap_over_reference": self._over_reference(laps),
            "takeovers": len(car.takeovers),
        }

    def _from_pretrained(self) -> Iterator[None]:
        car = self._car
        laps_before, takeovers_before = yield from self._let_it_drive(BASELINE_SECONDS)
        steps = round(0.96 * self._given.learning_seconds * car.info.rate_hz)  # takeovers are not steps
        began = yield from self._start_learner("--from", "pretrained", "--steps", steps)
        while self._learner and not self._learner.finished:
            yield from self._learn(began)
        self._wifi.down, learned = False, car.time - began
        takeovers_learning = len(car.takeovers) - takeovers_before
        laps, takeovers = yield from self._let_it_drive(self._given.trial_seconds)
        before, after = self._over_reference(laps_before), self._over_reference(laps)
        self._result |= {
            "lap_over_reference_before": before,
            "takeovers_before": takeovers_before,
            "learned_for": round(learned, 1),
            "takeovers_while_learning": takeovers_learning,
            "lap_over_reference": after,
            "quicker_by": before and after and round(1 - after / before, 3),
            "takeovers_after": takeovers,
            "clean_laps_after": len(laps),
        }

    def _start_learner(self, *options: Any) -> Generator[None, None, Any]:
        """The car stands until the learner's pilot has the seat. Returns when it is armed."""
        self._car.wanted = False
        options = (*options, "--seed", self._given.seed, *self._given.others)
        learner = Learner(self._wifi, self._folder, list(options), 1 / self._car.info.rate_hz)
        self._learner = self._resources.enter_context(closing(learner))
        while self._drive.controls.pilot_name != PILOT_NAME:
            yield
        self._car.wanted, self._at_first = True, (learner.cpu_seconds, self._wifi.carried)
        return self._car.time

    def _learn(self, began: float) -> Iterator[None]:
        assert self._learner
        seconds = max(self._car.time - began, 1)
        self._wifi.down = seconds % DROP_OUT_EVERY >= DROP_OUT_EVERY - DROP_OUT
        cpu_seconds, carried = self._at_first
        if not self._given.real_time:
            self._result["share_of_a_core"] = round((self._learner.cpu_seconds - cpu_seconds) / seconds, 2)
        self._result["kb_per_second"] = round((self._wifi.carried - carried) / seconds / 1000)
        yield

    def _let_it_drive(self, seconds: float) -> Generator[None, None, Any]:
        """Returns the clean laps that it began and ended, and how often it was taken over."""
        car, began = self._car, self._car.time
        car.wanted = True
        while car.time < began + seconds:
            yield
        laps = [lap for lap in car.clean_laps if lap.ended - lap.seconds >= began]
        return laps, sum(moment >= began for moment in car.takeovers)

    def _over_reference(self, laps: list[Lap]) -> float | None:
        return round(statistics.median(lap.seconds for lap in laps) / self._reference, 3) if laps else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options are passed to `kiang train sac`.")
    parser.add_argument("--worlds", nargs="+", default=WORLDS)
    parser.add_argument("--starts", nargs="+", choices=["random", "pretrained"], default=["random", "pretrained"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--cap", type=float, default=1.0, help="the car's throttle cap")
    parser.add_argument("--learning-seconds", type=float, default=LEARNING_SECONDS, help="from pretrained")
    parser.add_argument("--trial-seconds", type=float, default=TRIAL_SECONDS, help="of driving after that")
    parser.add_argument("--real-time", action="store_true")
    given, others = parser.parse_known_args()
    for start, world, seed in ((s, w, n) for s in given.starts for w in given.worlds for n in given.seeds):
        with tempfile.TemporaryDirectory() as folder, ExitStack() as resources:
            os.environ["XDG_CONFIG_HOME"] = folder  # for the laptop's keys
            trial = Trial(world, Path(folder), argparse.Namespace(**vars(given), seed=seed, others=others), resources)
            print(start, world, seed, json.dumps(trial.measure(start)), flush=True)


if __name__ == "__main__":
    main()
