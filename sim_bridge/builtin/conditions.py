"""The two sets of conditions that the simulator offers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sim_bridge.builtin.chance import Chance
from sim_bridge.builtin.picture.styles import plain_looks, wild_looks
from sim_bridge.builtin.variety import Starts, Variety
from vehicle.camera import Camera
from vehicle.car import Car


class Conditions(NamedTuple):
    car: Car
    camera: Camera
    variety: Variety
    looks: Callable[[Chance], np.ndarray]
    practice_starts: Starts


CONDITIONS = {
    # One kind of car and camera, on clearly marked tracks: quick to learn.
    "sim": Conditions(Car(), Camera(), Variety(), plain_looks, Starts(0.9, 40)),
    # Whatever hobby car, camera and track somebody may have.
    "wild": Conditions(
        Car(wheelbase=0.21, servo_lag=0.07, motor_lag=0.22, delay=0.08, grip=0.78),
        Camera(pitch_deg=19, fov_deg=103, distortion=0.25),
        Variety(
            wheelbase=0.25,
            full_lock_deg=0.12,
            steering_trim=0.07,
            servo_lag=0.5,
            top_speed=0.18,
            motor_lag=0.65,
            dead_band=0.7,
            braking=0.4,
            delay=0.75,
            grip=0.2,
            frame_period=0.2,
            camera_height=0.5,
            camera_fov=0.48,
            camera_distortion=1.0,
            camera_pitch_deg=14,
            camera_roll_deg=6,
        ),
        wild_looks,
        Starts(1.4, 70, grace_seconds=1.5),
    ),
}
