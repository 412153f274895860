"""The tables of car.toml that describe the drive train and the camera."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from vehicle.camera import SensorCrop
from vehicle.settings import Settings, nearest


def _header_pins(**numbers: int) -> dict[str, str]:
    return {f"{name}_PIN": f"RPI_GPIO.BOARD.{number}" for name, number in numbers.items()}


DONKEY_DRIVE_TRAINS: dict[str, dict[str, Any]] = {
    "PWM_STEERING_THROTTLE": {"PWM_STEERING_PIN": "PCA9685.1:40.1", "PWM_THROTTLE_PIN": "PCA9685.1:40.0"},
    "SERVO_HBRIDGE_2PIN": _header_pins(PWM_STEERING=33, FWD_DUTY=18, BWD_DUTY=16),
    "SERVO_HBRIDGE_3PIN": _header_pins(PWM_STEERING=33, FWD=18, BWD=16, DUTY=35),
    "DC_STEER_THROTTLE": _header_pins(LEFT_DUTY=18, RIGHT_DUTY=16, FWD_DUTY=15, BWD_DUTY=13),
    "DC_TWO_WHEEL": _header_pins(LEFT_FWD_DUTY=18, LEFT_BWD_DUTY=16, RIGHT_FWD_DUTY=15, RIGHT_BWD_DUTY=13),
    "DC_TWO_WHEEL_L298N": _header_pins(
        LEFT_FWD=16, LEFT_BWD=18, LEFT_EN_DUTY=22, RIGHT_FWD=15, RIGHT_BWD=13, RIGHT_EN_DUTY=11
    ),
    "MM1": {
        "MM1_SERIAL_PORT": "/dev/ttyAMA0",
        "MM1_STEERING_MID": 1500,
        "MM1_MAX_FORWARD": 2000,
        "MM1_STOPPED_PWM": 1500,
        "MM1_MAX_REVERSE": 1000,
    },
    "VESC": {
        "VESC_SERIAL_PORT": "/dev/ttyACM0",
        "VESC_MAX_SPEED_PERCENT": 0.2,
        "VESC_HAS_SENSOR": True,
        "VESC_START_HEARTBEAT": True,
        "VESC_BAUDRATE": 115200,
        "VESC_TIMEOUT": 0.05,
        "VESC_STEERING_SCALE": 0.5,
        "VESC_STEERING_OFFSET": 0.5,
    },
}
"""Donkeycar's drive trains: the settings that each needs, and Donkeycar's defaults for them."""

PCA9685_PIN = re.compile(r"PCA9685\.(?P<bus>\d+):(?:0x)?(?P<address>[0-9a-fA-F]{2})\.(?P<channel>\d|1[0-5])")
_GPIO_PIN = re.compile(r"(RPI_GPIO\.(BOARD|BCM)|PIGPIO\.BCM)\.\d+")

PULSE_RANGE_US = (300, 3300)
"""Wider than any servo's or ESC's. A count outside it is a slip, such as microseconds typed for counts."""

Count = Annotated[int, Field(ge=1, le=4095)]


def _in_order(*counts: int | None) -> bool:
    given = [count for count in counts if count is not None]
    return given in (sorted(given), sorted(given, reverse=True))


class DriveTrainConfig(Settings):
    """What moves the wheels."""

    kind: str = "pca9685"
    """pca9685 for a servo and an ESC on that board, or a Donkeycar DRIVE_TRAIN_TYPE such as VESC."""
    bus: int = Field(1, ge=0, le=255)
    """I2C bus of the PCA9685. The Pi's header is bus 1."""
    address: int = Field(0x40, ge=0x40, le=0x7F)
    """I2C address of the PCA9685."""
    frequency: int = Field(60, ge=40, le=400)
    """Pulses per second. Counts are 4096ths of this period, so calibrate again after changing it."""
    donkey: dict[str, str | bool | int | float] = Field(default_factory=dict)
    """The pins or port of a Donkeycar drive train, under Donkeycar's names."""

    @field_validator("kind")
    @classmethod
    def _is_known(cls, kind: str) -> str:
        kinds = {name.lower(): name for name in ("pca9685", *DONKEY_DRIVE_TRAINS)}
        if kind.lower() not in kinds:
            raise ValueError(nearest(kind, kinds.values()))
        return kinds[kind.lower()]

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        needed = DONKEY_DRIVE_TRAINS.get(self.kind, {})
        if set(self.donkey) != set(needed):
            raise ValueError(f"for {self.kind}, [drive_train.donkey] must hold {', '.join(needed) or 'nothing'}")
        for name, value in self.donkey.items():
            if name.endswith("_PIN") and not (PCA9685_PIN.fullmatch(str(value)) or _GPIO_PIN.fullmatch(str(value))):
                raise ValueError(f"{name} = {value!r} is not a pin such as PCA9685.1:40.0 or RPI_GPIO.BOARD.18")
            if isinstance(value, str) != isinstance(needed[name], str):
                raise ValueError(f"{name} = {value!r} should look like {needed[name]!r}")
            if name.startswith("MM1_") and not isinstance(value, str) and not 1000 <= value <= 2000:
                raise ValueError(f"{name} = {value} must be a pulse of 1000 to 2000 microseconds")
        pins = [value for name, value in self.donkey.items() if name.endswith("_PIN")]
        if len(set(pins)) < len(pins):
            raise ValueError("two of the settings in [drive_train.donkey] name the same pin")
        return self

    @property
    def has_servo(self) -> bool:
        """Whether the counts in [steering] apply."""
        return self.kind == "pca9685" or "PWM_STEERING_PIN" in self.donkey

    @property
    def has_esc(self) -> bool:
        """Whether the counts in [throttle] apply."""
        return self.kind == "pca9685" or "PWM_THROTTLE_PIN" in self.donkey

    def count_of(self, microseconds: float) -> int:
        return min(round(microseconds * 1e-6 * self.frequency * 4096), 4095)


class SteeringConfig(Settings):
    """The servo, in PWM counts as Donkeycar has them. Measure them with `kiang calibrate steering`."""

    channel: int = Field(1, ge=0, le=15)
    """The servo's output on the PCA9685."""
    left: Count = 460
    """Full left. For a reversed servo, swap left and right."""
    right: Count = 290
    """Full right."""
    centre: Count | None = None
    """Straight ahead. Halfway between left and right when unset."""
    trim: float = Field(0.0, ge=-0.5, le=0.5)
    """Added to every steering command. Raise it if the car pulls left."""
    inverted: bool = False
    """Invert the waveform, for an inverting level shifter. It does not reverse the servo."""

    @model_validator(mode="after")
    def _centre_is_between(self) -> Self:
        if self.left == self.right or not _in_order(self.left, self.centre, self.right):
            raise ValueError("left and right must differ, with centre between them; run `kiang calibrate steering`")
        return self


class ThrottleConfig(Settings):
    """The ESC, in PWM counts. It gets no pulse until `kiang calibrate throttle` has set neutral and forward."""

    channel: int = Field(0, ge=0, le=15)
    """The ESC's output on the PCA9685."""
    neutral: Count | None = None
    """Stopped."""
    forward: Count | None = None
    """Full forward."""
    reverse: Count | None = None
    """Full brake or reverse. Leave it unset if the ESC has neither."""
    forward_start: Count | None = None
    """Where the wheels begin to turn. When set, the smallest throttle skips the ESC's dead band."""
    reverse_start: Count | None = None
    """The same, backwards."""
    reversing: Literal["double-tap", "direct"] = "double-tap"
    """double-tap if the ESC brakes first and reverses on a second pull, direct if it reverses at once."""
    arming_seconds: float = Field(1.0, ge=0, le=10)
    """How long the ESC must see neutral after power-up before it takes throttle."""
    inverted: bool = False
    """Invert the waveform. It does not reverse the motor."""

    @model_validator(mode="after")
    def _counts_are_in_order(self) -> Self:
        counts = (self.reverse, self.reverse_start, self.neutral, self.forward_start, self.forward)
        if any(counts) and (not (self.neutral and self.forward) or self.neutral == self.forward):
            raise ValueError("neutral and forward must both be set, and differ; run `kiang calibrate throttle`")
        if not _in_order(*counts):
            raise ValueError(
                "the counts must rise or fall in the order reverse, reverse_start, neutral, forward_start, forward"
            )
        return self


class CameraConfig(Settings):
    """Where frames come from."""

    source: Literal["pi", "usb", "replay"] = "pi"
    """pi for the ribbon camera, usb for a webcam, replay for a recording."""
    index: int = Field(0, ge=0, le=63)
    """Which camera, if there are several."""
    recording: str | None = None
    """The recording to replay."""
    width: int = Field(160, ge=32, le=1920, multiple_of=2)
    """Pixels across a frame."""
    height: int = Field(120, ge=24, le=1440, multiple_of=2)
    """Pixels down a frame."""
    fps: float = Field(30.0, ge=15, le=120)
    """Frames per second, which is also the rate of the loop."""
    sensor_crop: Literal["auto"] | SensorCrop = "auto"
    """full, centre (what stock Donkeycar sees), or auto: the view that the pilot learned, and otherwise full."""
    flip_horizontal: bool = False
    """Set both flips for a camera that is mounted upside down."""
    flip_vertical: bool = False
    max_exposure_ms: float = Field(8.0, ge=0.1, le=100)
    """Longer exposures blur at speed, so in dim light the Pi camera raises its gain instead."""
    lock_white_balance: bool = True
    """Keep the colours that the Pi camera settles on in its first second."""

    @model_validator(mode="after")
    def _replay_has_a_recording(self) -> Self:
        if self.source == "replay" and not self.recording:
            raise ValueError('source = "replay" needs recording = "PATH"')
        return self
