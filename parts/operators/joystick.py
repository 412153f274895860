"""Linux's joystick device, and where each make of gamepad keeps its sticks and buttons."""

import fcntl
import os
import select
import struct
from dataclasses import dataclass
from typing import NamedTuple

# From linux/joystick.h and linux/input-event-codes.h.
_EVENT = struct.Struct("IhBB")
_BUTTON, _INITIAL = 0x01, 0x80
_GET_AXES, _GET_BUTTONS, _GET_NAME, _GET_AXIS_MAP, _GET_BUTTON_MAP = 0x11, 0x12, 0x13, 0x32, 0x34
_X, _Y, _Z, _RX, _RY, _RZ, _HAT_X = 0x00, 0x01, 0x02, 0x03, 0x04, 0x05, 0x10
_DPAD_LEFT, _DPAD_RIGHT = 0x222, 0x223

_XBOX_NAMES = ("a", "b", "x", "y", "lb", "rb", "back", "start")
_PLAYSTATION_NAMES = ("cross", "circle", "square", "triangle", "l1", "r1", "share", "options")


@dataclass(frozen=True)
class Layout:
    codes: tuple[int, ...]
    """The kernel's code for each button, in the order of the names above."""
    jobs: dict[str, str]
    """Which button does what. Where Donkeycar has the same job, it is on the same button."""


_XBOX_JOBS = dict(arm="start", stop="y", mode="a", record="b", erase="x", cap_up="rb", cap_down="lb")  # noqa: C408
_XBOX = Layout((0x130, 0x131, 0x133, 0x134, 0x136, 0x137, 0x13A, 0x13B), _XBOX_JOBS)
_F710_DIRECT_INPUT = Layout((0x131, 0x132, 0x130, 0x133, 0x134, 0x135, 0x138, 0x139), _XBOX_JOBS)
_PLAYSTATION = Layout(
    (0x130, 0x131, 0x134, 0x133, 0x136, 0x137, 0x13A, 0x13B),
    _XBOX_JOBS | {"arm": "options", "stop": "cross", "mode": "share", "record": "circle", "erase": "triangle"},
)


class Event(NamedTuple):
    is_button: bool
    number: int
    value: float
    initial: bool
    """The state that the control was found in, not something that a person did."""


class Joystick:
    """Raises OSError if the device cannot be opened, or once it has gone."""

    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            self.name = self._ask(_GET_NAME, 128).partition(b"\0")[0].decode(errors="replace")
            axis_codes = list(self._ask(_GET_AXIS_MAP, 64)[: self._ask(_GET_AXES, 1)[0]])
            button_map = struct.unpack("512H", self._ask(_GET_BUTTON_MAP, 1024))
            button_codes = button_map[: self._ask(_GET_BUTTONS, 1)[0]]
        except OSError:
            self.close()
            raise
        self.axis_count, self.button_count = len(axis_codes), len(button_codes)
        self.layout = _layout(self.name.lower())
        # Over USB an Xbox pad's right stick is RX and RY. Over Bluetooth, and on a DirectInput pad, it is Z and RZ.
        right_x, right_y = (_RX, _RY) if _RY in axis_codes else (_Z, _RZ)
        axes = {"left_x": _X, "left_y": _Y, "right_x": right_x, "right_y": right_y, "dpad_x": _HAT_X}
        buttons = dict(zip(_XBOX_NAMES + _PLAYSTATION_NAMES, self.layout.codes * 2, strict=True))
        buttons |= {"dpad_left": _DPAD_LEFT, "dpad_right": _DPAD_RIGHT}
        self.axes = {name: axis_codes.index(code) for name, code in axes.items() if code in axis_codes}
        self.buttons = {name: button_codes.index(code) for name, code in buttons.items() if code in button_codes}

    def read(self, seconds: float) -> list[Event]:
        """The changes that come within `seconds`. None does while nothing moves."""
        if not select.select([self._descriptor], [], [], seconds)[0]:
            return []
        data = os.read(self._descriptor, 512 * _EVENT.size)
        if not data:
            raise OSError("the device has gone")
        return [
            Event(bool(kind & _BUTTON), number, value if kind & _BUTTON else value / 32767, bool(kind & _INITIAL))
            for _, value, kind, number in _EVENT.iter_unpack(data)
        ]

    def close(self) -> None:
        os.close(self._descriptor)

    def _ask(self, question: int, size: int) -> bytes:
        return fcntl.ioctl(self._descriptor, 0x80006A00 | size << 16 | question, bytes(size))


def _layout(name: str) -> Layout:
    if "rumblepad" in name or "dual action" in name:  # what Logitech pads call themselves with their switch on D
        return _F710_DIRECT_INPUT
    is_sony = name == "wireless controller" or any(word in name for word in ("sony", "playstation", "dualsense"))
    return _PLAYSTATION if is_sony else _XBOX
