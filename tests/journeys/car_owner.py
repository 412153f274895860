"""What the two journeys on a car share: a scratch Pi, and a person with a phone."""

import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

from kiang.deployment.wheels import SYSTEMS, WheelCache
from tests.deployment.conftest import scratch_pi
from tests.fake_phone import FakePhone
from tests.scratch_pi import DESTINATION, empty_wheels
from tests.training import wait_until

STAND_INS = {"pi@car.local": DESTINATION}
SETTINGS = (
    '[camera]\nfps = 20\n[gamepad]\nenabled = false\n[phone]\nlisten = "127.0.0.1:0"\n[link]\nlisten = "127.0.0.1:0"\n'
)
"""Free ports in place of the car's own, and fewer frames."""
SERVO, ESC = (455, 380, 300), (365, 480)
"""The counts that the stand-in's wheels answer to."""


@contextmanager
def new_pi(folder, machine):
    """The laptop has downloaded the wheels for that `machine` already."""
    index = empty_wheels(folder / "wheels")
    with scratch_pi(folder, index) as pi:
        for python in SYSTEMS:
            shutil.copytree(index["PIP_FIND_LINKS"], WheelCache(python, machine).folder)
        yield pi


def over_ssh(guide, command, *added, typed=(), status=0):
    words = guide.take(f"ssh -t pi@car.local kiang {command}", *added)
    answers = "".join(f"{answer}\n" for answer in typed)
    done = subprocess.run(words, input=answers, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == status, done.stdout
    return done.stdout


def drive_until(link, arrived, mode="local", throttle=0):
    """Arm whenever the car is stopped, as a busy computer may rightly stop it. Returns the page's last status."""

    def mind():
        if not phone.connected:
            return True
        if not phone.status["armed"] or phone.status["mode"] != mode:
            phone.sticks["throttle"] = 0
            time.sleep(0.1)
            phone.send("mode", mode=mode)
            phone.send("arm")
            time.sleep(0.2)
        phone.sticks["throttle"] = throttle
        return arrived()

    with FakePhone(link) as phone:
        phone.watching = False
        with suppress(ConnectionError):  # a drive that has ended closes its page
            wait_until(mind, 240)
            phone.send("stop")
            wait_until(lambda: not (phone.connected and phone.status["armed"]))
        return phone.status
