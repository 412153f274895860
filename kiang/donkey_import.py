"""Turns a Donkeycar myconfig.py into a car's config that sends the same pulses."""

from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from kiang.python_settings import Unknown, read_settings
from vehicle.config import CarConfig
from vehicle.errors import KiangError
from vehicle.hardware_config import DONKEY_DRIVE_TRAINS, PCA9685_PIN
from vehicle.settings import nearest

_NEW_STYLE, _OLD_STYLES = "PWM_STEERING_THROTTLE", ("I2C_SERVO", "SERVO_ESC")
_RETIRED = {"PIGPIO_PWM": _NEW_STYLE, "SERVO_HBRIDGE_PWM": "SERVO_HBRIDGE_2PIN"}
_COUNTS = {
    "steering": {"left": ("STEERING_LEFT_PWM", 460), "right": ("STEERING_RIGHT_PWM", 290)},
    "throttle": {
        "forward": ("THROTTLE_FORWARD_PWM", 500),
        "neutral": ("THROTTLE_STOPPED_PWM", 370),
        "reverse": ("THROTTLE_REVERSE_PWM", 220),
    },
}
_DEFAULT_COUNTS = {name: count for counts in _COUNTS.values() for name, count in counts.values()}
_OLD_NAMES = {*_DEFAULT_COUNTS, "STEERING_CHANNEL", "THROTTLE_CHANNEL"}
_CAMERAS = {"PICAM": "pi", "WEBCAM": "usb", "CVCAM": "usb"}
_IMU_OUTPUTS = [f"imu/{quantity}_{axis}" for quantity in ("acl", "gyr") for axis in "xyz"]

Tables = dict[str, Any]


@dataclass(frozen=True)
class Imported:
    config: CarConfig
    left_behind: list[str]
    """The names that myconfig.py sets and that were not carried over."""
    notes: list[str]


class DonkeyConfig:
    """myconfig.py over the config.py beside it. It remembers what has been carried over."""

    def __init__(self, path: Path) -> None:
        self.path = path
        base = path.with_name("config.py")
        defaults = read_settings(base, {}) if base.is_file() and base != path else {}
        self.own = read_settings(path, {_NEW_STYLE: _default_table(_NEW_STYLE)} | defaults)
        self.values = defaults | self.own
        self.carried: set[str] = set()

    def need(self, name: str, default: Any) -> Any:
        """A setting that must not be guessed."""
        self.carried.add(name)
        return self.known(name, self.values.get(name, default))

    def known(self, name: str, value: Any) -> Any:
        if isinstance(value, Unknown):
            raise KiangError(f"{value.place}: {name} is worked out by code, which is never run; write its plain value")
        return value

    def peek(self, name: str) -> Any:
        value = self.values.get(name)
        return None if isinstance(value, Unknown) else value

    def take(self, **names: str) -> Tables:
        """Our settings, from those of Donkeycar's that have a plain value."""
        found = {ours: theirs for ours, theirs in names.items() if self.peek(theirs) is not None}
        self.carried.update(found.values())
        return {ours: self.values[theirs] for ours, theirs in found.items()}


def import_myconfig(path: Path) -> Imported:
    if path.stat().st_size == 0:
        raise KiangError(f"{path} is empty, so it holds no calibration; copy it from the car again")
    source = DonkeyConfig(path)
    # A stock myconfig.py is all comments. Any other file that sets nothing would bring in a default calibration.
    if not (source.own.keys() - set(ascii_uppercase) or path.match("*config*.py")):
        raise KiangError(f"{path} holds no Donkeycar settings; name the car's myconfig.py")
    tables = _drive_train(source) | _camera(source) | _driving(source)
    config = CarConfig.parse(tables, f"the settings imported from {path}")
    notes = []
    if not config.calibrated:
        notes.append("The drive train was MOCK, so there is no calibration: run `kiang calibrate throttle`.")
    elif config.drive_train.has_esc and not {_NEW_STYLE, "THROTTLE_STOPPED_PWM"} & source.own.keys() & source.carried:
        notes.append(f"{path.name} sets no neutral, so a default applies. Try it with the wheels off the ground.")
    return Imported(config, [name for name in source.own if name not in source.carried], notes)


def _default_table(kind: str) -> Tables:
    return DONKEY_DRIVE_TRAINS[kind] | _DEFAULT_COUNTS


def _drive_train(source: DonkeyConfig) -> Tables:
    # With no config.py to say so, a file that has only the old names dates from when they were the default.
    looks_old = _NEW_STYLE not in source.values and _OLD_NAMES & source.values.keys()
    kind = str(source.need("DRIVE_TRAIN_TYPE", _OLD_STYLES[0] if looks_old else _NEW_STYLE))
    if kind == "MOCK":
        return {}
    if kind in _OLD_STYLES:
        return _old_style(source)
    if kind in _RETIRED:
        raise KiangError(f"{source.path}: Donkeycar has retired {kind}; change the file to {_RETIRED[kind]} first")
    if kind not in DONKEY_DRIVE_TRAINS:
        hint = nearest(kind, [*DONKEY_DRIVE_TRAINS, *_OLD_STYLES])
        raise KiangError(f"{source.path}: DRIVE_TRAIN_TYPE {kind} is none of Donkeycar's; {hint}")
    if kind in ("MM1", "VESC"):
        settings = {name: source.need(name, default) for name, default in DONKEY_DRIVE_TRAINS[kind].items()}
        return {"drive_train": {"kind": kind, "donkey": settings}}
    return _from_table(source, kind)


def _old_style(source: DonkeyConfig) -> Tables:
    bus = source.need("PCA9685_I2C_BUSNUM", None)
    tables = {"drive_train": {"bus": 1 if bus is None else bus, "address": source.need("PCA9685_I2C_ADDR", 0x40)}}
    for group, channel in (("steering", 1), ("throttle", 0)):
        tables[group] = {ours: source.need(*theirs) for ours, theirs in _COUNTS[group].items()}
        tables[group]["channel"] = source.need(f"{group.upper()}_CHANNEL", channel)
    return tables


def _from_table(source: DonkeyConfig, kind: str) -> Tables:
    table = source.need(kind, _default_table(kind))

    def entry(name: str, default: Any = None) -> Any:
        value = table.get(name, default) if isinstance(table, dict) else None
        if value is None:
            raise KiangError(f"{source.path}: {kind} lacks {name}, which Donkeycar needs too; uncomment the whole dict")
        return source.known(name, value)

    pins = {name: entry(name) for name in DONKEY_DRIVE_TRAINS[kind]}
    tables: Tables = {"drive_train": {"kind": kind, "donkey": pins}}
    for group in (group for group in _COUNTS if f"PWM_{group.upper()}_PIN" in pins):
        scale, inverted = entry(f"PWM_{group.upper()}_SCALE", 1), entry(f"PWM_{group.upper()}_INVERTED", False)
        tables[group] = {ours: _scaled(entry(name), scale, inverted) for ours, (name, _) in _COUNTS[group].items()}
        tables[group] |= {"inverted": True} if inverted else {}
    servo, esc = (PCA9685_PIN.fullmatch(str(pins.get(f"PWM_{group.upper()}_PIN"))) for group in _COUNTS)
    if servo and esc and servo.group("bus", "address") == esc.group("bus", "address"):
        tables["drive_train"] = {"bus": esc["bus"], "address": int(esc["address"], 16)}
        tables["steering"]["channel"], tables["throttle"]["channel"] = servo["channel"], esc["channel"]
    return tables


def _scaled(count: Any, scale: Any, inverted: bool) -> int:
    """Donkeycar inverts and then scales. We only invert, so the scale is folded into the count."""
    if not all(isinstance(number, int | float) and abs(number) < 1e6 for number in (count, scale)):
        raise KiangError(f"a PWM value and its scale must be numbers, not {count!r:.40} and {scale!r:.40}")
    return 4095 - int((4095 - int(count)) * scale) if inverted else int(int(count) * scale)


def _camera(source: DonkeyConfig) -> Tables:
    camera = source.take(width="IMAGE_W", height="IMAGE_H")
    kind = _CAMERAS.get(str(source.peek("CAMERA_TYPE") or "PICAM"))
    if kind:
        source.carried.add("CAMERA_TYPE")
        camera["source"] = kind
    if kind == "pi":
        camera |= source.take(flip_horizontal="CAMERA_HFLIP", flip_vertical="CAMERA_VFLIP")
    elif kind == "usb":
        camera |= source.take(index="CAMERA_INDEX")
    return {"camera": camera}


def _driving(source: DonkeyConfig) -> Tables:
    tables: Tables = {}
    if source.peek("JOYSTICK_DEVICE_FILE") != "/dev/input/js0":  # which our default finds, and after a replug too
        tables["gamepad"] = source.take(device="JOYSTICK_DEVICE_FILE")
    if port := source.take(port="WEB_CONTROL_PORT"):
        tables["phone"] = {"listen": f"0.0.0.0:{port['port']}"}
    limit = source.peek("JOYSTICK_MAX_THROTTLE")
    if isinstance(limit, float) and 0 < limit <= CarConfig().safety.throttle_cap:  # an import never raises the cap
        tables["safety"] = source.take(throttle_cap="JOYSTICK_MAX_THROTTLE")
    if source.peek("CONTROLLER_TYPE") == "MM1":
        tables["radio"] = source.take(receiver="CONTROLLER_TYPE", serial_port="MM1_SERIAL_PORT")
    elif source.peek("CONTROLLER_TYPE") == "pigpio_rc":
        tables["radio"] = source.take(
            receiver="CONTROLLER_TYPE",
            steering_gpio="STEERING_RC_GPIO",
            throttle_gpio="THROTTLE_RC_GPIO",
            switch_gpio="DATA_WIPER_RC_GPIO",
            invert_steering="PIGPIO_INVERT",
            invert_throttle="PIGPIO_INVERT",
        )
    if source.take(wanted="HAVE_IMU").get("wanted"):
        arguments = source.take(sensor="IMU_SENSOR", addr="IMU_ADDRESS", dlp_setting="IMU_DLP_CONFIG")
        tables["sensors"] = [{"part": "imu.IMU", "args": arguments, "outputs": _IMU_OUTPUTS}]
    return tables
