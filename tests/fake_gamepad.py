"""A gamepad as Linux presents it: a file of joystick events, and the ioctls that describe it."""

import fcntl
import json
import os
import struct
from pathlib import Path

_XBOX_BUTTONS = dict(a=0x130, b=0x131, x=0x133, y=0x134, lb=0x136, rb=0x137, back=0x13A, start=0x13B, guide=0x13C)  # noqa: C408
_USB_AXES = dict(left_x=0, left_y=1, lt=2, right_x=3, right_y=4, rt=5, dpad_x=0x10, dpad_y=0x11)  # noqa: C408
_HID_AXES = dict(left_x=0, left_y=1, right_x=2, right_y=5, dpad_x=0x10, dpad_y=0x11)  # noqa: C408
_SONY = ["cross", "circle", None, "triangle", "square", None, "l1", "r1", "l2", "r2", "share", "options"]
_LOGITECH = ["x", "a", "b", "y", "lb", "rb", "lt", "rt", "back", "start"]

# Name, axes and buttons, each in the order in which the kernel numbers them.
MODELS = {
    "xbox": ("Microsoft X-Box One S pad", _USB_AXES, _XBOX_BUTTONS),
    "xbox-bluetooth": ("Xbox Wireless Controller", _HID_AXES | {"rt": 9, "lt": 10}, _XBOX_BUTTONS),
    "ps4": ("Wireless Controller", _USB_AXES, {name: 0x130 + at for at, name in enumerate(_SONY) if name}),
    "f710-x": ("Logitech Gamepad F710", _USB_AXES, _XBOX_BUTTONS),
    "f710-d": ("Logitech Cordless RumblePad 2", _HID_AXES, {name: 0x130 + at for at, name in enumerate(_LOGITECH)}),
    "motion-sensors": ("Wireless Controller Motion Sensors", _USB_AXES, {}),
}
_real_ioctl = fcntl.ioctl


def ioctl(descriptor, request, *arguments):
    """Stands in for `fcntl.ioctl`, and answers the joystick requests for a FakeGamepad."""
    if request & 0xFF00 != 0x6A00:
        return _real_ioctl(descriptor, request, *arguments)
    device = Path(f"/proc/self/fd/{descriptor}").readlink()
    name, axes, buttons = json.loads(device.with_name(f"about-{device.name}").read_text())
    answers = {
        0x11: bytes([len(axes)]),
        0x12: bytes([len(buttons)]),
        0x13: name.encode(),
        0x32: bytes(axes),
        0x34: struct.pack(f"{len(buttons)}H", *buttons),
    }
    return answers[request & 0xFF].ljust(request >> 16 & 0x3FFF, b"\0")


class FakeGamepad:
    def __init__(self, path, model="xbox", **resting):
        """It is plugged in at once. `resting` gives the axes that are found off centre."""
        self.path = Path(path)
        name, self._axes, self._buttons = MODELS[model]
        about = [name, list(self._axes.values()), list(self._buttons.values())]
        self.path.with_name(f"about-{self.path.name}").write_text(json.dumps(about))
        hidden = self.path.with_name(f"new-{self.path.name}")
        os.mkfifo(hidden)
        self._descriptor = os.open(hidden, os.O_RDWR)
        for number, button in enumerate(self._buttons):
            self._send(0x81, number, resting.get(button, 0))
        for number, axis in enumerate(self._axes):
            self._send(0x82, number, round(32767 * resting.get(axis, -1 if axis in ("lt", "rt") else 0)))
        hidden.rename(self.path)

    def move(self, axis, value):
        self._send(0x02, list(self._axes).index(axis), round(32767 * value))

    def press(self, button):
        for value in (1, 0):
            self._send(0x01, list(self._buttons).index(button), value)

    def unplug(self):
        self.path.unlink()
        os.close(self._descriptor)

    def _send(self, kind, number, value):
        os.write(self._descriptor, struct.pack("IhBB", 0, value, kind, number))
