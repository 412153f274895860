"""Driving from the terminal.

A terminal reports no key releases, and can die without a word. So a held key's repeats are the heartbeat: the
throttle is cut as soon as they pause, and the car is disarmed if they do not come back.
"""

import math
import re
import time

from parts.operators.controls import Controls
from parts.operators.device import POLL_SECONDS, DeviceOperator
from parts.operators.terminal import Terminal
from vehicle.safety import INPUT_LIFETIME, Mode, Operator, Sticks, Stop

HELP = (
    "Keys: Enter arms, Space stops, arrows or WASD drive, hold G to let the pilot go, 1 2 3 choose the mode,\n"
    "      + - throttle cap, [ ] steering trim, R recording on or off, E erases the last 5 s"
)
_PATIENCE = 2.0
_REPEAT_DELAY = 0.8  # systems wait up to 0.66 s before a held key starts to repeat
_BURST = 4  # more keys than this at once were held up on the way, or pasted
_KEY = re.compile(r"\x1b[\[O][0-9;]*.|\r\n|.", re.DOTALL)
_ARROWS = {"A": "w", "B": "s", "C": "d", "D": "a"}
_THROTTLE = {"w": 1.0, "s": -1.0}
_STEERING = {"a": -1.0, "d": 1.0}


class Keyboard(DeviceOperator):
    def __init__(self, controls: Controls, terminal: Terminal) -> None:
        super().__init__(controls, Operator("keyboard", _PATIENCE))
        self._terminal = terminal
        self._throttle = 0.0
        """What a steering key carries on with. Only the last key pressed repeats, so the throttle key's are lost."""
        self._last_key, self._last_time, self._repeating = "", -math.inf, False
        self._safety.on_stop.append(self._forget_throttle)
        self._once_per_press = {
            "\n": lambda: self._safety.arm(self._operator),
            "1": lambda: self._safety.set_mode(Mode.MANUAL),
            "2": lambda: self._safety.set_mode(Mode.PILOT_STEERS),
            "3": lambda: self._safety.set_mode(Mode.PILOT),
            "r": controls.toggle_recording,
            "e": controls.erase,
        }
        self._nudges = {
            **dict.fromkeys("+=", lambda: controls.nudge_cap(1)),
            "-": lambda: controls.nudge_cap(-1),
            "[": lambda: controls.nudge_trim(-1),
            "]": lambda: controls.nudge_trim(1),
        }

    def poll(self) -> None:
        text = self._terminal.read(POLL_SECONDS)
        if text is None:
            self._safety.leave(self._operator, "the terminal was closed")
            self._ended.wait()
            return
        keys = [_name(key) for key in _KEY.findall(text)]
        if " " in keys:
            self._safety.stop("emergency stop from the keyboard")
        dropped = " " in keys or len(keys) > _BURST or self._input_is_old
        for key in keys:
            now = time.monotonic()
            since_last, same_key = now - self._last_time, key == self._last_key
            unbroken = since_last <= (_REPEAT_DELAY if same_key and not self._repeating else INPUT_LIFETIME)
            if dropped or not unbroken or key not in _STEERING:
                self._throttle = 0.0
            if not dropped:
                self._press(key, since_last if same_key else math.inf)
            self._last_key, self._last_time, self._repeating = key, now, same_key and unbroken

    def release(self) -> None:
        self._terminal.restore()

    def _press(self, key: str, since_same_key: float) -> None:
        if key in self._once_per_press:
            if since_same_key > _REPEAT_DELAY:
                self._once_per_press[key]()
        elif key in self._nudges:
            if since_same_key > 0.1:  # separate taps count, but a held key must not run the cap up to full
                self._nudges[key]()
        elif key in "wasdg":
            with self._safety.lock:
                throttle = _THROTTLE.get(key, self._throttle)
                self._safety.report(self._operator, Sticks(_STEERING.get(key, 0.0), throttle))
                self._throttle = throttle if self._safety.armed else 0.0

    def _forget_throttle(self, _: Stop) -> None:
        self._throttle = 0.0


def _name(key: str) -> str:
    if key in ("\r", "\r\n"):
        return "\n"
    return _ARROWS.get(key[-1], "?") if len(key) > 1 else key.lower()
