"""`kiang train sac` as a real process."""

import subprocess
import sys
import time
from contextlib import contextmanager


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result


@contextmanager
def training(out, *options):
    """The process has `said()`, which gives all its output so far."""
    log = out.with_suffix(".log")
    command = [sys.executable, "-P", "-m", "kiang", "train", "sac", "--out", out, *map(str, options)]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file, cwd=out.parent) as process:
        process.said = log.read_text
        try:
            yield process
        finally:
            process.kill()
    assert "Traceback" not in log.read_text()
