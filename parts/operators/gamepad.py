"""Driving from a gamepad, which is enough to race with no network."""

import glob
import time
from collections.abc import Callable

from parts.operators.controls import Controls
from parts.operators.device import POLL_SECONDS, DeviceOperator, past_dead_zone
from parts.operators.joystick import Event, Joystick
from vehicle.driving_config import GamepadConfig
from vehicle.errors import KiangError
from vehicle.safety import Operator, Sticks

_SEARCH_PERIOD = 0.2
FROZEN_SECONDS = 3.0
"""A pad that leaves radio range keeps its last position, and reports no change. A person at the sticks makes some."""


class Gamepad(DeviceOperator):
    def __init__(self, controls: Controls, config: GamepadConfig) -> None:
        super().__init__(controls, Operator("gamepad", may_rest_off_centre=True))
        self._config = config
        self._pad: Joystick | None = None
        self._positions: dict[int, float] = {}
        self._stick_axes = (0, 0)
        self._on_press: dict[int, Callable[[], object]] = {}
        self._changed = 0.0
        self._jobs: dict[str, Callable[[], object]] = {
            "arm": lambda: self._safety.arm(self._operator),
            "mode": controls.next_mode,
            "record": controls.toggle_recording,
            "erase": controls.erase,
            "cap_up": lambda: controls.nudge_cap(1),
            "cap_down": lambda: controls.nudge_cap(-1),
            "stop": self._stop,
        }

    def poll(self) -> None:
        if self._pad is None:
            self._search()
            return
        try:
            events = self._pad.read(POLL_SECONDS)
        except OSError:
            self._safety.leave(self._operator, "the gamepad was unplugged")
            self._controls.notices.tell("The gamepad has gone")
            self.release()
            return
        self._positions |= {event.number: event.value for event in events if not event.is_button}
        if events:
            self._changed = time.monotonic()
        self._report_sticks()
        old = self._input_is_old
        for event in events:
            action = self._action(self._pad, event)
            if action == self._stop or (action and not old and not event.initial):
                action()

    def release(self) -> None:
        if self._pad:
            self._pad.close()
        self._pad, self._positions = None, {}

    def _stop(self) -> None:
        self._safety.stop("emergency stop from the gamepad")

    def _report_sticks(self) -> None:
        config = self._config
        sideways, backwards = (
            past_dead_zone(self._positions.get(axis, 0.0), config.dead_zone) for axis in self._stick_axes
        )
        sticks = Sticks(
            -sideways if config.invert_steering else sideways, backwards if config.invert_throttle else -backwards
        )
        if self._safety.physical and sticks.throttle and time.monotonic() - self._changed > FROZEN_SECONDS:
            self._safety.leave(self._operator, f"the gamepad did not change for {FROZEN_SECONDS:g} s: out of range?")
        else:
            self._safety.report(self._operator, sticks)

    def _action(self, pad: Joystick, event: Event) -> Callable[[], object] | None:
        if not event.value:
            return None
        if event.is_button:
            unassigned = f"Gamepad button {event.number} has no job"
            return self._on_press.get(event.number, lambda: self._controls.notices.tell(unassigned))
        if event.number == pad.axes.get("dpad_x") and event.number not in self._stick_axes:
            return lambda: self._controls.nudge_trim(round(event.value))
        return None

    def _search(self) -> None:
        problem = None
        for path in sorted(glob.glob(self._config.device)):  # noqa: PTH207
            try:
                self._pad = Joystick(path)
                if self._pad.button_count:  # a PlayStation pad's motion sensors are a joystick too, without buttons
                    self._assign(self._pad)
                    self._controls.warn("gamepad", None)
                    return
            except PermissionError:
                problem = f"{path} cannot be read; add this user to the `input` group"
            except KiangError as error:
                problem = str(error)
            except OSError:  # not a joystick, or unplugged this very moment
                pass
            self.release()
        self._controls.warn("gamepad", problem)
        self._ended.wait(_SEARCH_PERIOD)

    def _assign(self, pad: Joystick) -> None:
        def number(control: str | int, named: dict[str, int], count: int, setting: str) -> int:
            found = named.get(control, count) if isinstance(control, str) else control
            if not 0 <= found < count:
                raise KiangError(f"the gamepad {pad.name} is not used: it has no {control}; set gamepad.{setting}")
            return found

        config = self._config
        self._stick_axes = (
            number(config.steering, pad.axes, pad.axis_count, "steering"),
            number(config.throttle, pad.axes, pad.axis_count, "throttle"),
        )
        self._on_press = {}
        if "dpad_left" in pad.buttons and "dpad_right" in pad.buttons:
            self._on_press[pad.buttons["dpad_left"]] = lambda: self._controls.nudge_trim(-1)
            self._on_press[pad.buttons["dpad_right"]] = lambda: self._controls.nudge_trim(1)
        chosen = config.buttons.model_dump(exclude_none=True)
        buttons = pad.layout.jobs | chosen
        # A button with two jobs keeps the later one.
        for job in sorted(self._jobs, key=lambda job: (job == "stop", job in chosen)):
            if job in chosen or job in ("arm", "stop") or buttons[job] in pad.buttons:
                self._on_press[number(buttons[job], pad.buttons, pad.button_count, f"buttons.{job}")] = self._jobs[job]
        self._changed = time.monotonic()
        self._controls.notices.tell(f"Gamepad {pad.name}: {buttons['arm']} arms, {buttons['stop']} stops")
