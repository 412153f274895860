"""How much the car, its camera and its start differ from one episode to the next."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from sim_bridge.builtin.chance import Chance
from sim_bridge.builtin.compiled import record
from vehicle.camera import WIDEST_FOV_DEG, Camera, focal_length, mount_rotation
from vehicle.car import Car
from vehicle.settings import Settings

CAR = record(" ".join(Car.model_fields))
MOUNT = np.dtype(
    [("rotation", "f4", (3, 3)), *((name, "f4") for name in ("height", "forward", "focal_length", "distortion"))],
    align=True,
)


class Starts(NamedTuple):
    """How far from the centre line a car may be placed. Nearer places are likelier."""

    offset: float
    """As a share of the lane's half width."""
    heading_deg: float
    along_open_track: float = 0.0
    """The share of an open track that it may skip. On a loop it may start anywhere."""
    lost: float = 0.0
    """The share of episodes with no track to see. Half as many again start far off the lane."""
    extreme: bool = False
    """Place every car at the very limits, to one side or the other."""
    grace_seconds: float = 0.0
    """For this long after its start a car may be a little outside the lane, so that it can learn to rejoin."""


TIDY_STARTS = Starts(0.5, 15)


class Variety(Settings):
    """Each value is drawn within this share either side of the nominal one, unless it says otherwise.

    The car's are drawn evenly. The camera's are likelier near the nominal.
    """

    wheelbase: float = Field(0.15, ge=0, lt=1)
    full_lock_deg: float = Field(0.08, ge=0, lt=1)
    steering_trim: float = Field(0.04, ge=0, lt=1)
    """Added to the nominal trim."""
    servo_lag: float = Field(0.35, ge=0, le=1)
    top_speed: float = Field(0.08, ge=0, lt=1)
    motor_lag: float = Field(0.35, ge=0, le=1)
    dead_band: float = Field(0.35, ge=0, le=1)
    braking: float = Field(0.25, ge=0, lt=1)
    delay: float = Field(0.5, ge=0, le=1)
    battery_sag: float = Field(1.0, ge=0, le=1)
    grip: float = Field(0.12, ge=0, lt=1)
    coasting: float = Field(0.0, ge=0, lt=1)
    frame_period: float = Field(0.0, ge=0, le=0.7)
    """Each car then keeps its own time. A car that is alone keeps the nominal rate."""
    camera_height: float = Field(0.11, ge=0, lt=1)
    camera_fov: float = Field(0.04, ge=0, lt=1)
    camera_distortion: float = Field(0.2, ge=0, le=1)
    camera_pitch_deg: float = Field(3.0, ge=0, le=30)
    """Added to the nominal pitch."""
    camera_roll_deg: float = Field(1.5, ge=0, le=30)
    """Added to the nominal roll."""

    @classmethod
    def none(cls) -> "Variety":
        return cls(**dict.fromkeys(cls.model_fields, 0.0))

    def cars(self, nominal: Car, chance: Chance) -> np.ndarray:
        names = list(Car.model_fields)
        centre = np.array([getattr(nominal, name) for name in names])
        spread = np.array([getattr(self, name) for name in names])
        scale = np.where([name == "steering_trim" for name in names], 1.0, centre)
        return (centre + scale * spread * chance.signed("car", len(names))).view(CAR)[:, 0]

    def periods(self, rate_hz: float, chance: Chance) -> np.ndarray:
        return (1 + self.frame_period * chance.signed("rate", 1)[:, 0]) / rate_hz

    def mounts(self, nominal: Camera, chance: Chance) -> np.ndarray:
        height, fov, distortion, pitch, roll = chance.peaked("camera", 5).T
        fov_deg = np.minimum(nominal.fov_deg * (1 + self.camera_fov * fov), WIDEST_FOV_DEG)
        # People aim a camera by where the horizon falls, so a wider one is tilted further.
        pitch_deg = (nominal.pitch_deg + self.camera_pitch_deg * pitch) * fov_deg / nominal.fov_deg
        mounts = np.empty(len(height), MOUNT)
        mounts["rotation"] = mount_rotation(
            np.radians(pitch_deg), np.radians(nominal.roll_deg + self.camera_roll_deg * roll)
        )
        mounts["height"], mounts["forward"] = nominal.height * (1 + self.camera_height * height), nominal.forward
        mounts["distortion"] = np.minimum(nominal.distortion * (1 + self.camera_distortion * distortion), 0.9)
        mounts["focal_length"] = focal_length(fov_deg, mounts["distortion"])
        return mounts
