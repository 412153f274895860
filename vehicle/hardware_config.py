"""The tables of car.toml that describe the drive train and the camera."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from vehicle.camera import SensorCrop
from vehicle.settings import Settings, nearest

_SERVO = ("PWM_STEERING_PIN",)
DONKEY_DRIVE_TRAINS = {
    "PWM_STEERING_THROTTLE": (*_SERVO, "PWM_THROTTLE_PIN"),
    "SERVO_HBRIDGE_2PIN": (*_SERVO, "FWD_DUTY_PIN", "BWD_DUTY_PIN"),
    "SERVO_HBRIDGE_3PIN": (*_SERVO, "FWD_PIN", "BWD_PIN", "DUTY_PIN"),
    "DC_STEER_THROTTLE": ("LEFT_DUTY_PIN", "RIGHT_DUTY_PIN", "FWD_DUTY_PIN", "BWD_DUTY_PIN"),
    "DC_TWO_WHEEL": ("LEFT_FWD_DUTY_PIN", "LEFT_BWD_DUTY_PIN", "RIGHT_FWD_DUTY_PIN", "RIGHT_BWD_DUTY_PIN"),
    "DC_TWO_WHEEL_L298N": tuple(f"{side}_{pin}_PIN" for side in ("LEFT", "RIGHT") for pin in ("FWD", "BWD", "EN_DUTY")),
    "MM1": ("MM1_SERIAL_PORT", "MM1_STEERING_MID", "MM1_MAX_FORWARD", "MM1_STOPPED_PWM", "MM1_MAX_REVERSE"),
    "VESC": (
        *("VESC_SERIAL_PORT", "VESC_MAX_SPEED_PERCENT", "VESC_HAS_SENSOR", "VESC_START_HEARTBEAT"),
        *("VESC_BAUDRATE", "VESC_TIMEOUT", "VESC_STEERING_SCALE", "VESC_STEERING_OFFSET"),
    ),
}
"""Donkeycar's drive trains, and the settings that each needs."""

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

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.kind != "pca9685" and self.kind not in DONKEY_DRIVE_TRAINS:
            raise ValueError(f"there is no kind {self.kind}; {nearest(self.kind, ['pca9685', *DONKEY_DRIVE_TRAINS])}")
        needed = DONKEY_DRIVE_TRAINS.get(self.kind, ())
        if set(self.donkey) != set(needed):
            raise ValueError(f"for {self.kind}, [drive_train.donkey] must hold {', '.join(needed) or 'nothing'}")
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
