"""How much the car, its camera and its start differ from one episode to the next."""

import numpy as np
from pydantic import Field

from sim_bridge.builtin.chance import Chance
from sim_bridge.builtin.compiled import record
from vehicle.camera import Camera, mount_rotation
from vehicle.car import Car
from vehicle.settings import Settings

CAR = record(" ".join(Car.model_fields))
MOUNT = np.dtype([("rotation", "f8", (3, 3)), ("height", "f8"), ("forward", "f8"), ("zoom", "f8")])


class Variety(Settings):
    """Each value is drawn evenly within this share either side of the nominal one, unless it says otherwise."""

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
    camera_height: float = Field(0.08, ge=0, lt=1)
    camera_zoom: float = Field(0.04, ge=0, lt=1)
    camera_pitch_deg: float = Field(2.0, ge=0, le=30)
    """Added to the nominal pitch."""
    camera_roll_deg: float = Field(1.0, ge=0, le=30)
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

    def mounts(self, nominal: Camera, chance: Chance) -> np.ndarray:
        height, zoom, pitch, roll = chance.signed("camera", 4).T
        mounts = np.empty(len(height), MOUNT)
        mounts["rotation"] = mount_rotation(
            np.radians(nominal.pitch_deg + self.camera_pitch_deg * pitch),
            np.radians(nominal.roll_deg + self.camera_roll_deg * roll),
        )
        mounts["height"] = nominal.height * (1 + self.camera_height * height)
        mounts["forward"] = nominal.forward
        mounts["zoom"] = 1 + self.camera_zoom * zoom
        return mounts
