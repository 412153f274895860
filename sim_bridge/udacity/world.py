"""A Udacity simulator as a world, in whichever mode its scene is."""

import logging
import math
import re
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from parts.recordings.udacity import CAMERA, MPH
from sim_bridge.outside import Oversize, Program, batch, checked, picture
from sim_bridge.udacity import wire
from sim_bridge.udacity.route import Route
from sim_bridge.udacity.server import Event, Server
from sim_bridge.udacity.wire import Mode, Telemetry
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.settings import Settings
from vehicle.world import Observation, World, WorldInfo

MAX_CTE = 5.0
"""Metres. The whole car is then off a road 8 m wide."""

_ADDRESS = re.compile(r"(?i)udacity(?:://(\[[^]]+\]|[^][:/\s]*)(?::(\d{1,5}))?/?)?")
# Wheelbase, lock, bias and the camera mode's speed cap are the simulator's. Power and grip are rough: they give
# about the published 95 mph on the straight, and 50 mph round the tightest bend (some 20 m) of the lake's waypoints.
_CAR = Car(
    wheelbase=2.67, servo_lag=0, top_speed=100 * MPH, motor_lag=5, dead_band=0, braking=10, battery_sag=0, grip=2.6
)
_CAR_CHANGES: dict[Mode, dict[str, float]] = {
    Mode.CAMERA: {"top_speed": 30 * MPH, "motor_lag": 2.0},
    Mode.PID: {"steering_trim": 0.01745, "delay": 0.01},
    Mode.MPC: {"delay": 0.1},
}
_EPISODE_SECONDS = {Mode.CAMERA: 60.0, Mode.PID: 60.0, Mode.MPC: 180.0}
_LAUNCH_SECONDS = 120.0
_REVERSES_BELOW = 5 * MPH
_AT_REST, _HARDEST_BRAKING = 0.3, 50.0  # m/s and m/s²
_JUMP_METRES, _CENTRED_METRES = 1.0, 0.3
_NO_PATH = np.empty((0, 2))


class UdacitySettings(Settings):
    rate_hz: float = Field(20.0, ge=1, le=100)
    """The simulator sends a frame for each answer, as fast as it draws. We hold the exchange to this rate."""
    lockstep: bool = False
    """For a simulator that moves on one period for each answer: count time in frames, and never hold one back."""
    latency: float = Field(0.0, ge=0, le=1)
    """Seconds to hold back each command. Udacity's MPC exercise uses 0.1."""
    wait_seconds: float = Field(15.0, gt=0, le=3600)
    """How long the simulator may take to connect."""
    silence_seconds: float = Field(8.0, gt=0, le=3600)
    """How long it may go without sending a frame, or take to connect again."""


class UdacityWorld(World):
    def __init__(
        self,
        name: str,
        settings: UdacitySettings | None = None,
        *,
        max_cte: float | None = None,
        sim_path: Path | None = None,
    ) -> None:
        found = _ADDRESS.fullmatch(name)
        if not found or not 0 < int(found[2] or wire.PORT) < 65536:
            raise KiangError(f"{name} is not an address; write it as udacity://127.0.0.1:{wire.PORT}")
        host, port = (found[1] or "").strip("[]") or "127.0.0.1", int(found[2] or wire.PORT)
        self._settings, self._max_cte = settings or UdacitySettings(), max_cte or MAX_CTE
        self._address, self._route = f"{host}:{port}", Route()
        self._program: Program | None = None
        self._time = self._now = self._throttle = 0.0
        self._clock_start: float | None = None
        self._first = True
        self._reset_wanted = self._backwards = self._rejoining = self._driven = False
        self._shown: Observation | None = None
        with ExitStack() as opened:
            self._server = Server(host, port)
            opened.callback(self._server.close)
            if sim_path:
                self._program = Program(sim_path)
                opened.callback(self._program.close)
            logging.getLogger(__name__).warning(f"Waiting on {self._address} for the Udacity simulator.")
            self._event, self._seen = self._next(max(self._settings.wait_seconds, _LAUNCH_SECONDS if sim_path else 0))
            self._opened = opened.pop_all()
        self.mode = self._seen.mode
        self.info = WorldInfo(
            f"udacity://{self._address} ({self.mode} mode)",
            rate_hz=self._settings.rate_hz,
            car=_CAR.model_copy(update=_CAR_CHANGES[self.mode]),
            camera=None if self.mode is Mode.MPC else CAMERA,
            patient=self._settings.lockstep,
            episode_seconds=_EPISODE_SECONDS[self.mode],
        )

    def observe(self) -> Observation:
        before, then = self._seen, self._time
        if self._shown:
            self._answer(wire.MANUAL)  # if `act` has not
            self._advance()
        seconds = self._time - then
        stopped_dead = self._seen.speed < _AT_REST and before.speed - self._seen.speed > _HARDEST_BRAKING * seconds
        moved = bool(self._shown) and not self._first and self._was_moved(before, stopped_dead, seconds)
        if self._reset_wanted and not (moved or self._first) and self.mode is Mode.PID and self._driven:
            self._reload()
        first = self._first or self._reset_wanted
        if moved and not first and not self._rejoining and self._shown:
            # One more look at where the car was ends its episode, and the next frame starts another.
            ending = replace(self._shown, time=np.array([self._time]), first=np.array([False]))
            self._shown, self._first = replace(ending, crashed=np.array([True])), True
        else:
            self._shown = self._describe(before, first or moved, stopped_dead)
            self._first = False
        self._reset_wanted, self._now = False, self._time
        return self._shown

    def act(self, commands: np.ndarray) -> None:
        [[steering, self._throttle]] = checked(commands, self.info)
        if not self._shown:
            return
        self._driven |= self._throttle != 0
        lane = _NO_PATH if self._shown.lane is None else self._shown.lane[0, ::2]
        plan = np.reshape(self._shown.sketch[-1], (-1, 2)) if self._shown.sketch else _NO_PATH
        if self._settings.latency:
            time.sleep(self._settings.latency)
        self._answer(wire.steer(self._seen, steering, self._throttle, lane, plan[np.isfinite(plan).all(axis=1)]))

    def reset(self, cars: np.ndarray) -> None:
        """Only PID mode can move the car. In the others, the next episode starts where this one ended."""
        self._reset_wanted |= bool(cars[0])

    def now(self) -> float:
        """Once a frame has been answered, the clock stands at the beat of the next."""
        return self._now

    def close(self) -> None:
        if self._driven:  # the car would keep its last command
            self._server.close(wire.steer(self._seen, 0.0, 0.0, _NO_PATH, _NO_PATH))
        self._opened.close()

    def _answer(self, text: str) -> None:
        self._server.answer(self._event, text)
        self._now = self._time + 1 / self.info.rate_hz
        if self._clock_start is None:
            self._clock_start = time.monotonic()

    def _advance(self) -> None:
        """Take the next frame, and date it. Frames that come within half a period of the beat are dated on it."""
        earlier = self._event.connection
        self._event, self._seen = self._next(self._settings.silence_seconds)
        if self._seen.mode is not self.mode:
            raise KiangError(f"the Udacity simulator changed from {self.mode} to {self._seen.mode} mode; start again")
        if self._event.connection is not earlier:
            self._first, self._driven = True, False
        period = 1 / self.info.rate_hz
        self._time += period
        if not self._settings.lockstep and self._clock_start is not None:
            self._time = max(self._time, self._event.arrived - self._clock_start - period / 2)
            time.sleep(max(self._clock_start + self._time - period / 2 - time.monotonic(), 0))

    def _reload(self) -> None:
        old, deadline = self._event.connection, time.monotonic() + self._settings.silence_seconds
        self._answer(wire.RESET)
        while self._event.connection is old:  # which may deliver one more frame
            if time.monotonic() > deadline:
                raise KiangError("the Udacity simulator ignored a reset; restart it")
            self._advance()

    def _next(self, patience: float) -> tuple[Event, Telemetry]:
        deadline = time.monotonic() + patience
        while (left := deadline - time.monotonic()) > 0:
            if self._program:
                self._program.check()
            if not (event := self._server.receive(min(left, 0.5))):
                continue
            if event.oversize:
                raise Oversize
            if telemetry := wire.read_telemetry(event.text):
                return event, telemetry
            self._server.answer(event, wire.MANUAL)
            self._first, deadline = True, time.monotonic() + patience
        if self._server.newest is None:
            raise KiangError(
                f"no Udacity simulator connected to {self._address} in {patience:g} s; "
                "start it and open its autonomous, PID or MPC scene, before or after this command"
            )
        if self._server.newest.closed:
            raise KiangError("the Udacity simulator closed the connection and did not come back; start it again")
        raise KiangError(f"the Udacity simulator sent no frame for {patience:g} s; is it paused, or at its menu?")

    def _was_moved(self, before: Telemetry, stopped_dead: bool, seconds: float) -> bool:
        """Whether the simulator has put the car somewhere else."""
        seen = self._seen
        reach = 1.5 * max(before.speed, seen.speed) * seconds + _JUMP_METRES
        if seen.pose and before.pose:
            return stopped_dead or math.dist(seen.pose[:2], before.pose[:2]) > reach
        if seen.offset is not None and before.offset is not None:
            return abs(seen.offset) < _CENTRED_METRES and (stopped_dead or abs(seen.offset - before.offset) > reach)
        return stopped_dead

    def _describe(self, before: Telemetry, first: bool, hit: bool) -> Observation:
        seen = self._seen
        # Speed has no sign, but it grows only in the direction of the throttle.
        if seen.speed > before.speed and (self._throttle > 0 or before.speed < _REVERSES_BELOW) and self._throttle:
            self._backwards = self._throttle < 0
        fields: dict[str, Any] = {"time": self._time, "first": first, "offset": seen.offset}
        fields["speed"] = -seen.speed if self._backwards else seen.speed
        if seen.pose and seen.waypoints is not None:
            fields |= self._route.follow(seen.pose, seen.waypoints, self._time, first)
        elif seen.image is not None or seen.mode is Mode.CAMERA:
            fields["frame"] = picture(seen.image)
        off_track = abs(fields["offset"] or 0) > self._max_cte
        # Where nothing can put the car back, an episode may start off the road. That is the earlier one's crash.
        self._rejoining = off_track and (first or self._rejoining) and seen.mode is Mode.MPC
        fields["crashed"] = not first and not self._rejoining and (off_track or hit)
        fields["half_width"] = None if fields["offset"] is None else self._max_cte
        return replace(batch([fields]), sketch=[] if seen.mode is Mode.MPC else None)
