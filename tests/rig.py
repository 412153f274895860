"""Runs the independent simulators in `rig/`, and a plain driver to steer in them."""

import json
import socket
import subprocess

import numpy as np

from vehicle.pilot import Pilot


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Rig:
    """`world` is the name to open. `finish()` waits for the referee's score."""

    def __init__(self, python, folder, kind, *options):
        if kind == "donkey":
            options = (folder / "worlds" / f"{options[0]}.toml", *options[1:], "--port", 0)
        else:
            port = free_port()
            options, self.world = (*options, "--port", port), f"udacity://127.0.0.1:{port}"
        command = [python, "-B", folder / f"{kind}_rig.py", *map(str, options)]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        if kind == "donkey":
            self.world = f"donkey://{self._process.stderr.readline().split()[-1]}/generated_track"

    def finish(self):
        """The score, with `ignored`: what the rig said about messages that it could not use."""
        output, errors = self._process.communicate(timeout=60)
        ignored = [line for line in errors.splitlines() if "ignor" in line.lower()]
        return json.loads(output.splitlines()[-1]) | {"ignored": ignored}

    def close(self):
        self._process.kill()
        self._process.communicate()


class LaneKeeper(Pilot):
    """Steers by the offset and its change, at a steady speed."""

    def __init__(self, speed):
        self.speed = speed

    def start(self, world):
        self._car, self._before = world.car, None

    def decide(self, observation, percept, applied):
        offset, speed = observation.need("offset"), observation.need("speed")
        error = observation.heading_error
        if error is None:
            drift = 0 if self._before is None else (offset - self._before) * ~observation.first * 20
            error, self._before = drift / np.maximum(speed, 1), offset
        steering = 0.6 * offset / self._car.wheelbase + 1.5 * error
        throttle = self.speed / self._car.top_speed + 2 * (self.speed - speed) / self._car.top_speed + 0.08
        return np.column_stack([steering, throttle]).clip(-1, 1).astype(np.float32)
