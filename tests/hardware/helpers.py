import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

from parts.actuator.client import DriveTrain
from vehicle.errors import KiangError

KIANG = [sys.executable, "-P", "-m", "kiang"]


def kiang(*arguments, **options):
    return subprocess.run([*KIANG, *map(str, arguments)], capture_output=True, text=True, timeout=60, **options)


@contextmanager
def driving(config, steering, throttle):
    """A drive train that a thread keeps commanding, and arms again if a busy machine makes a command late."""
    done = threading.Event()

    def keep_commanding():
        with suppress(KiangError):
            while not done.wait(0.01):
                if not drive_train.armed:
                    drive_train.arm()
                drive_train.send(steering, throttle, time.monotonic())

    with DriveTrain(config) as drive_train:
        thread = threading.Thread(target=keep_commanding)
        thread.start()
        try:
            yield drive_train
        finally:
            done.set()
            thread.join()
