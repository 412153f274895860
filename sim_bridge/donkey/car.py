"""One car in a Donkey simulator: its newest frame, and all that has happened since the last one was seen."""

import math
import time
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from sim_bridge.donkey.link import Disconnected, Link
from sim_bridge.donkey.odometry import Fix, LapTimer, Odometer
from sim_bridge.donkey.settings import DonkeySettings
from sim_bridge.donkey.wire import RATE_HZ, RAW_PER_METRE, Message, to_simulator
from sim_bridge.outside import number, picture, wrapped
from vehicle.errors import KiangError

_BRAKE = to_simulator("control", steering=0.0, throttle=0.0, brake=1.0)
_RESET_SECONDS = 1.0
"""Frames from before a reset may keep coming for this long."""
_CATCH_UP_SECONDS = 5.0
"""After a reset, `cte` may be wrong for this long."""
_SAME_PLACE, _AT_REST = 0.03, 0.1
_BACKLOG_FRAMES, _BACKLOG_GAP_SECONDS, _MOST_DRAIN_SECONDS = 10, 0.01, 2.0


class _State(Enum):
    DRIVING = auto()
    RESET_WANTED = auto()
    RESET_SENT = auto()
    PLACED = auto()


class DonkeyCar:
    def __init__(self, link: Link, settings: DonkeySettings, max_cte: float, has_laps: bool) -> None:
        self._link, self._settings, self._max_cte, self._has_laps = link, settings, max_cte, has_laps
        self.time = 0.0
        """Of the newest frame. The simulator's clock, from the first frame seen, and never running backwards."""
        self.arrived = time.monotonic()
        self._stamp: float | None = None
        self._image: Any = None
        self._fresh = self._started = self._driven = False
        self._fix: Fix | None = None
        self._placed_at: Fix | None = None
        self._odometer: Odometer | None = None
        self._timer = LapTimer()
        self._state, self._since = _State.PLACED, 0.0
        self._hit = self._teleported = self._reports_hits = self._reports_line = False
        self._ending: dict[str, Any] | None = None
        """How things stood just before the simulator moved the car, until that has been reported."""
        self._held = True
        self._commanded = False
        """Since the last `reset_car`, or the start."""

    @property
    def ready(self) -> bool:
        """False while frames may still show the car as it was before a reset."""
        if self._state is _State.PLACED:
            return not self._off_track
        return self._state is _State.DRIVING

    def await_frame(self) -> None:
        patience = self._settings.silence_seconds
        deadline = time.monotonic() + patience
        while not self._fresh:
            left = deadline - time.monotonic()
            if left <= 0 or not (message := self._link.receive(left)):
                raise KiangError(f"{self._link.name} sent no frame for {patience:g} s; is it paused, or at its menu?")
            self._take(message)

    def drain(self) -> None:
        """Skip to the newest frame. After a long pause, more of the backlog waits at the simulator's end."""
        taken, deadline = 0, time.monotonic() + _MOST_DRAIN_SECONDS
        with suppress(Disconnected):
            while message := self._link.receive(_BACKLOG_GAP_SECONDS if taken > _BACKLOG_FRAMES else 0):
                self._take(message)
                taken += 1
                if time.monotonic() > deadline:
                    break

    def report(self) -> dict[str, Any]:
        """This car's fields of an observation."""
        if not self._started:
            self._started, self.time = True, 0.0
            self._fix = self._fix and self._fix._replace(time=0.0)
        self._held = not self.ready
        ending, self._ending = self._ending, None
        first = not ending and self._state is not _State.DRIVING
        if first and self.ready:
            self._begin()
        fields = ending or self._telemetry()
        if first and fields["crashed"]:
            fields["crashed"] = False
        self._fresh = self._hit = False
        return {"time": self.time, "first": first, "frame": picture(self._image), **fields}

    def command(self, steering: float, throttle: float) -> None:
        if self._held:
            self.hold()
        else:
            self._commanded = True
            self._driven |= throttle != 0
            self._link.send(to_simulator("control", steering=steering, throttle=throttle, brake=0.0))

    def hold(self) -> None:
        """Answer a frame with the brake. Old builds carry their speed and command over a reset."""
        self._fresh = False
        self._link.send(_BRAKE)
        stranded = self._state is _State.PLACED and self._off_track and self.time - self._since > _CATCH_UP_SECONDS
        # A jump that leaves the car off the track was a flip, not the simulator putting it back.
        if self._state is _State.RESET_WANTED or (stranded and self._commanded):
            self._link.send(to_simulator("reset_car"))
            self._enter(_State.RESET_SENT)
            self._commanded = False
        elif stranded:
            assert self._fix and self._fix.offset
            raise KiangError(
                f"in {self._link.name} the car starts {abs(self._fix.offset):.2f} m from the path, "
                f"which is already off the track; raise --max-cte from {self._max_cte:g}"
            )

    def reset(self) -> None:
        """Nothing is sent until the next frame, which may show that the simulator has put the car back itself."""
        if self._state is _State.DRIVING:
            # A car that was given throttle and has not moved may be lying where a flip left it.
            self._enter(_State.RESET_WANTED if self._has_moved or self._driven else _State.PLACED)

    @property
    def _off_track(self) -> bool:
        return self._fix is not None and abs(self._fix.offset or 0) > self._max_cte

    @property
    def _has_moved(self) -> bool:
        if self._fix and self._placed_at:
            return self._fix.metres_from(self._placed_at) > _SAME_PLACE or abs(self._fix.speed) > _AT_REST
        return False

    def _enter(self, state: _State) -> None:
        self._state, self._since, self._teleported = state, self.time, False

    def _begin(self) -> None:
        self._enter(_State.DRIVING)
        self._placed_at, self._driven = self._fix, False
        self._odometer, self._timer = self._fix and Odometer(self._fix), LapTimer()

    def _telemetry(self) -> dict[str, Any]:
        fix, timer = self._fix, self._timer
        fields: dict[str, Any] = {"crashed": self._hit or self._off_track if fix or self._reports_hits else None}
        if self._reports_line or (fix and self._has_laps):
            fields |= {"laps": timer.laps, "lap_time": timer.lap_time}
        if fix:  # without a position, the stream's speed is not to be trusted
            fields |= {"speed": fix.speed, "pose": None if fix.heading is None else (fix.x, fix.y, fix.heading)}
        if fix and fix.offset is not None:
            odometer = self._odometer or Odometer(fix)
            fields |= {"offset": fix.offset, "half_width": self._max_cte, "progress": odometer.progress}
            if fix.heading is not None and odometer.direction is not None:
                fields["heading_error"] = wrapped(fix.heading - odometer.direction)
        return fields

    def _take(self, message: Message) -> None:
        match message["msg_type"]:
            case "telemetry":
                self._take_frame(message)
            case "collision_with_starting_line":
                self._cross(message.get("starting_line_index"), number(message, "timeStamp"))
            case "cross_start":
                with suppress(ValueError):
                    lap_time = float(str(message.get("lap_time")).replace(",", "."))
                    self._cross("cross_start", self.time, lap_time if 0 < lap_time < math.inf else None)
            case "DQ" | "missed_checkpoint":
                self._hit = self._reports_hits = True
            case "need_car_config":
                self._link.configure()

    def _cross(self, line: object, moment: float, lap_time: float | None = None) -> None:
        self._reports_line = True
        if self._state is _State.DRIVING:
            followed = self._odometer if self._fix and self._fix.offset is not None else None
            self._timer.cross(line, moment, followed.progress if followed else None, lap_time)

    def _take_frame(self, message: Message) -> None:
        arrived = time.monotonic()
        stamp = number(message, "time") if "time" in message else arrived
        if self._stamp is not None:
            self.time += stamp - self._stamp if stamp > self._stamp else 1 / RATE_HZ
        self._stamp, self.arrived, self._image, self._fresh = stamp, arrived, message.get("image"), True
        if message.get("hit", "none") != "none":
            self._hit = self._reports_hits = True
        fix = self._locate(message)
        # Without the simulator's clock, frames that were read together would all look like jumps.
        jumped = bool(fix and self._fix and "time" in message and fix.jumped_from(self._fix))
        if jumped and self._state is _State.DRIVING:
            self._ending = self._telemetry() | {"crashed": True}
        self._fix = fix
        if self._state is _State.RESET_SENT:
            self._teleported |= jumped
            landed = self._teleported and fix is not None and abs(fix.speed) < _AT_REST
            if landed or self.time - self._since >= _RESET_SECONDS:
                self._enter(_State.PLACED)
        elif jumped:
            self._enter(_State.PLACED)
        elif self._state is _State.DRIVING and fix and self._odometer:
            self._odometer.update(fix)

    def _locate(self, message: Message) -> Fix | None:
        """Unity's ground is x-z, and its yaw runs clockwise from +z."""
        if "pos_x" not in message:
            return None
        scale = self._settings.units_per_metre
        backwards = "vel_z" in message and number(message, "vel_z") < 0
        return Fix(
            self.time,
            number(message, "pos_x") / scale,
            number(message, "pos_z") / scale,
            wrapped(math.radians(90 - number(message, "yaw"))) if "yaw" in message else None,
            number(message, "speed") / scale * (-1 if backwards else 1),
            -number(message, "cte") / RAW_PER_METRE if "cte" in message else None,
            int(number(message, "activeNode")) if "activeNode" in message else None,
        )
