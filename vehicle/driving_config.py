"""The groups of car.toml that say who may drive the car, and what else runs in its loop."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from vehicle.settings import Settings

LINK_PORT = 8886

Axis = Literal["left_x", "left_y", "right_x", "right_y"]
# fmt: off
Button = Literal[
    "a", "b", "x", "y", "lb", "rb", "back", "start",
    "cross", "circle", "square", "triangle", "l1", "r1", "share", "options",
]
# fmt: on


def split_address(address: str) -> tuple[str, int]:
    """The host and port of `HOST:PORT`."""
    host, _, port = address.strip().rpartition(":")
    if not host.strip("[]") or not port.isdecimal() or int(port) > 65535:
        raise ValueError("write it as HOST:PORT, such as 0.0.0.0:8887 (port 0 picks a free one)")
    return host.strip("[]"), int(port)


class SafetyConfig(Settings):
    """Limits on the physical car."""

    throttle_cap: float = Field(0.3, ge=0, le=1)
    """The most throttle that anyone gets at the start of a drive. Operators can change it while driving."""
    stop_logs: str = "stops"
    """The folder, beside this file, that gets the reason and the last 10 s of every stop."""


def _checked_address(address: str) -> str:
    split_address(address)
    return address


Address = Annotated[str, AfterValidator(_checked_address)]


class PhoneConfig(Settings):
    """The page that drives the car from a phone."""

    enabled: bool = True
    """Serve the page. Only someone with the link that `kiang drive` prints can open it."""
    listen: Address = "0.0.0.0:8887"
    """Where the physical car serves it, as HOST:PORT."""


class LinkConfig(Settings):
    """Where a laptop reaches the car, to learn from its driving with `kiang train sac --world link://HOST`."""

    enabled: bool = True
    """Answer the laptops whose keys are in link-keys.json, beside this file. Without that file, nothing listens."""
    listen: Address = f"0.0.0.0:{LINK_PORT}"
    """As HOST:PORT. In a simulator, the host is always this computer's loopback address."""


class GamepadButtons(Settings):
    """Moves a job to another button: a name such as "y" or "cross", or the number shown when you press it."""

    arm: Button | int | None = None
    stop: Button | int | None = None
    mode: Button | int | None = None
    record: Button | int | None = None
    erase: Button | int | None = None
    cap_up: Button | int | None = None
    cap_down: Button | int | None = None


class GamepadConfig(Settings):
    """An Xbox, PlayStation or Logitech F710 pad, which may be plugged in at any time."""

    enabled: bool = True
    """Look for a gamepad."""
    device: str = "/dev/input/js*"
    """Its device file. The first match that is a gamepad is used."""
    steering: Axis | int = "left_x"
    """The axis that steers: left_x, right_x, or its number."""
    throttle: Axis | int = "right_y"
    """The axis for throttle and brake: right_y, left_y, or its number."""
    invert_steering: bool = False
    """Set it if pushing right steers left."""
    invert_throttle: bool = False
    """Set it if pushing forward brakes."""
    dead_zone: float = Field(0.1, ge=0, le=0.5)
    """How far a stick may rest off centre."""
    buttons: GamepadButtons = Field(default_factory=GamepadButtons)


class RadioConfig(Settings):
    """An RC transmitter, read by one of Donkeycar's receiver parts."""

    receiver: Literal["none", "pigpio_rc", "MM1"] = "none"
    """Donkeycar's CONTROLLER_TYPE: "pigpio_rc" for a receiver on GPIO pins, "MM1" for a Robo HAT."""
    steering_gpio: int = Field(26, ge=0, le=53)
    """pigpio_rc: the BCM pin of the steering channel."""
    throttle_gpio: int = Field(20, ge=0, le=53)
    """pigpio_rc: the BCM pin of the throttle channel."""
    switch_gpio: int = Field(19, ge=0, le=53)
    """pigpio_rc: the BCM pin of the third channel, whose switch hands the car to the pilot."""
    serial_port: str = "/dev/ttyS0"
    """MM1: the hat's serial port."""
    invert_steering: bool = False
    """Set it if turning right steers left."""
    invert_throttle: bool = False
    """Set it if the trigger brakes."""
    dead_zone: float = Field(0.08, ge=0, le=0.5)
    """How far a channel may rest off centre."""


class SensorConfig(Settings):
    """One of Donkeycar's sensor parts, run in the physical car's loop."""

    part: str
    """Its module and class under `donkeycar.parts`, such as "imu.IMU"."""
    args: dict[str, Any] = Field(default_factory=dict)
    """Its constructor's arguments. One that is itself a part is a table with its own `part` and `args`."""
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    threaded: bool = True


class DrivingConfig(Settings):
    safety: SafetyConfig = Field(default_factory=SafetyConfig)
    phone: PhoneConfig = Field(default_factory=PhoneConfig)
    link: LinkConfig = Field(default_factory=LinkConfig)
    gamepad: GamepadConfig = Field(default_factory=GamepadConfig)
    radio: RadioConfig = Field(default_factory=RadioConfig)
    sensors: tuple[SensorConfig, ...] = ()
