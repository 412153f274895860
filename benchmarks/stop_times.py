"""How long after each way of failing the throttle register is at neutral, with real processes on fake hardware.

python -m benchmarks.stop_times [--trials 20] [CASE ...]
"""

import argparse
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

from tests.drive_process import DriveProcess, get_going
from tests.fake_car import NEUTRAL, FakeCar
from tests.fake_gamepad import FakeGamepad
from tests.fake_phone import FakePhone


class Run(ExitStack):
    """One `kiang drive` with a pilot at a steady throttle, recording, and one operator."""

    def __init__(self, operator: str) -> None:
        super().__init__()
        self.operator = operator
        self.car = self.enter_context(FakeCar(self.enter_context(tempfile.TemporaryDirectory())))
        arguments = ("--pilot", "steady", "--record", self.car.folder / "tub")
        self.drive = self.enter_context(DriveProcess(self.car, *arguments, terminal=operator == "keyboard"))
        self.phone = self.enter_context(FakePhone(self.drive.link))
        self.car.wait_for(lambda: self.phone.pictures)
        self.pad: FakeGamepad | None = None

    def go(self) -> None:
        if self.operator == "gamepad":
            self.pad = self.pad or FakeGamepad(self.drive.pad_path)
            time.sleep(0.3)
            get_going(self.car, lambda: self.pad.press("start"))
        elif self.operator == "keyboard":
            get_going(self.car, lambda: self.hold_keys("\n" + "g" * 5))
        else:
            get_going(self.car, lambda: self.phone.send("arm"))

    def hold_keys(self, keys: str) -> None:
        for key in keys:
            time.sleep(0.03)
            self.drive.type(key)

    def signal_group(self, number: int) -> None:
        os.killpg(self.drive.process.pid, number)

    def ctrl_c_twice(self) -> None:
        self.signal_group(signal.SIGINT)
        time.sleep(random.uniform(0, 0.002))
        self.signal_group(signal.SIGINT)

    def unplug(self) -> None:
        self.pad.unplug()
        self.pad = None

    def recover(self) -> None:
        self.drive.signal(signal.SIGCONT)
        self.drive.mend_pilot()
        self.car.thaw_camera()
        self.phone.silent = False
        time.sleep(0.15)


class Case(NamedTuple):
    fail: Callable[[Run], object]
    target_ms: int = 200
    ends: bool = True
    operator: str = "phone"


CASES = {
    "sigkill": Case(lambda run: run.drive.signal(signal.SIGKILL)),
    "sigstop": Case(lambda run: run.drive.signal(signal.SIGSTOP), ends=False),
    "sigterm": Case(lambda run: run.drive.signal(signal.SIGTERM)),
    "sighup": Case(lambda run: run.drive.signal(signal.SIGHUP)),
    "sigkill-group": Case(lambda run: run.signal_group(signal.SIGKILL)),
    "ctrl-c": Case(lambda run: run.signal_group(signal.SIGINT)),
    "ctrl-c-twice": Case(Run.ctrl_c_twice),
    "ctrl-z": Case(lambda run: run.signal_group(signal.SIGTSTP), ends=False),
    "part-raises": Case(lambda run: run.drive.break_pilot("raise")),
    "part-hangs": Case(lambda run: run.drive.break_pilot("hang"), ends=False),
    "frozen-camera": Case(lambda run: run.car.freeze_camera(), ends=False),
    "nan-command": Case(lambda run: run.drive.break_pilot("nan")),
    "stop-phone": Case(lambda run: run.phone.send("stop"), ends=False),
    "stop-gamepad": Case(lambda run: run.pad.press("y"), ends=False, operator="gamepad"),
    "stop-keyboard": Case(lambda run: run.drive.type(" "), ends=False, operator="keyboard"),
    "unplugged-gamepad": Case(Run.unplug, ends=False, operator="gamepad"),
    "silent-phone": Case(lambda run: setattr(run.phone, "silent", True), 400, ends=False),
    "silent-terminal": Case(lambda run: run.drive.type("g"), 400, ends=False, operator="keyboard"),
    "sigkill-actuator": Case(lambda run: os.kill(run.car.writes()[-1].pid, signal.SIGKILL), 400),
    "sigstop-actuator": Case(lambda run: os.kill(run.car.writes()[-1].pid, signal.SIGSTOP), 400),
}


def time_stop(run: Run, case: Case) -> float:
    """Milliseconds from the failure to the neutral write, after which nothing else may be written."""
    run.go()
    time.sleep(random.uniform(0.03, 0.1))
    assert run.car.throttle > NEUTRAL, "the car stopped before it was made to"
    failed = time.monotonic()
    case.fail(run)
    run.car.wait_for(lambda: run.car.throttle == NEUTRAL)
    if case.ends:
        time.sleep(0.05)
    else:
        run.recover()
    since = [write for write in run.car.writes() if write.time > failed]
    stopped = next(write.time for write in since if write.count == NEUTRAL)
    assert all(write.count == NEUTRAL for write in since if write.time > stopped), "the car started again"
    return 1e3 * (stopped - failed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    arguments = parser.parse_args()
    random.seed(0)
    missed = False
    print(f"{'case':<20}{'median ms':>10}{'worst ms':>10}  within target")
    for name in arguments.cases or CASES:
        case, times = CASES[name], []
        while len(times) < arguments.trials:
            with Run(case.operator) as run:
                times += [time_stop(run, case) for _ in range(1 if case.ends else arguments.trials)]
        within = sum(taken <= case.target_ms for taken in times)
        missed |= within < len(times)
        verdict = f"{within} of {len(times)} in {case.target_ms} ms"
        print(f"{name:<20}{statistics.median(times):>10.1f}{max(times):>10.1f}  {verdict}", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
