"""The car: a dynamic bicycle whose tyres saturate, behind a lagging servo and motor and a delayed command."""

import math
from typing import Any

import numpy as np

from sim_bridge.builtin.compiled import helper, kernel, record
from vehicle.path import GRAVITY

BODY = record("x y heading speed side_speed yaw_rate wheel_angle sag", "braking")
"""Position is the middle of the wheelbase. Speeds are in the car's frame."""

_SUBSTEP = 0.01
_FRONT_STIFFNESS, _REAR_STIFFNESS = 11.0, 15.0  # share of grip per radian of slip; softer in front, so it understeers
_TRACTION = 0.8  # share of grip that driving or braking can take
_ROLLING_DRAG = 0.4  # m/s²
_REVERSE_SPEED = 0.4
_SAG_SECONDS = 2.0
_AT_REST = 0.05


@kernel
def advance(bodies: np.ndarray, cars: np.ndarray, sent: np.ndarray, commands: np.ndarray, periods: np.ndarray) -> None:
    """Move every car on by its period. `sent` [cars, steps, 2] holds its recent commands, newest first."""
    for i in range(len(bodies)):
        body, car, period = bodies[i], cars[i], periods[i]
        substeps = math.ceil(period / _SUBSTEP - 1e-9)
        dt = period / substeps
        for axis in range(2):
            for age in range(sent.shape[1] - 1, 0, -1):
                sent[i, age, axis] = sent[i, age - 1, axis]
            sent[i, 0, axis] = min(max(commands[i, axis], -1.0), 1.0)
        cos, sin = math.cos(body.heading), math.sin(body.heading)
        servo = 1 - math.exp(-dt / max(car.servo_lag, 1e-6))
        for substep in range(substeps):
            age = min(max(math.ceil((car.delay - (substep + 0.5) * dt) / period), 0), sent.shape[1] - 1)
            wanted = -min(max(sent[i, age, 0] + car.steering_trim, -1.0), 1.0) * math.radians(car.full_lock_deg)
            body.wheel_angle += servo * (wanted - body.wheel_angle)
            _turn(body, car, _push(body, car, sent[i, age, 1], dt), dt)
            turned = body.yaw_rate * dt
            body.x += (body.speed * cos - body.side_speed * sin) * dt
            body.y += (body.speed * sin + body.side_speed * cos) * dt
            body.heading += turned
            cos, sin = cos - sin * turned - cos * turned**2 / 2, sin + cos * turned - sin * turned**2 / 2


@helper
def _push(body: Any, car: Any, throttle: float, dt: float) -> float:
    """Forward acceleration from the motor, the brake and drag. A held brake does not turn into reverse."""
    effort = max(abs(throttle) - car.dead_band, 0.0) / max(1 - car.dead_band, 1e-6)
    backwards = throttle < 0 and effort > 0
    body.braking = backwards and (body.braking != 0 or body.speed > _AT_REST)
    drive = 0.0 if body.braking else (-_REVERSE_SPEED * effort if backwards else effort)
    body.sag += (car.battery_sag * abs(drive) - body.sag) * dt / _SAG_SECONDS
    shortfall = drive * car.top_speed * (1 - body.sag) - body.speed
    push = shortfall / max(car.motor_lag * (1.0 if shortfall * drive > 0 else car.coasting), dt)
    if drive == 0:
        slowing = abs(push) + _ROLLING_DRAG + car.braking * effort
        push = -math.copysign(min(slowing, abs(body.speed) / dt), body.speed)
    limit = _TRACTION * car.grip * GRAVITY
    return min(max(push, -limit), limit)


@helper
def _turn(body: Any, car: Any, push: float, dt: float) -> None:
    """Apply the tyres' forces. Each axle carries half of the mass, and has the grip that `push` leaves it."""
    arm, angle = car.wheelbase / 2, body.wheel_angle
    cos, sin = 1 - angle**2 / 2 + angle**4 / 24, angle - angle**3 / 6
    grip = math.sqrt((car.grip * GRAVITY) ** 2 - push**2)
    front_slide = (body.side_speed + arm * body.yaw_rate) * cos - body.speed * sin
    front = _tyre(front_slide, body.speed, _FRONT_STIFFNESS, grip, dt)
    rear = _tyre(body.side_speed - arm * body.yaw_rate, body.speed, _REAR_STIFFNESS, grip, dt)
    forward = push - front * sin / 2 + body.side_speed * body.yaw_rate
    sideways = (front * cos + rear) / 2 - body.speed * body.yaw_rate
    body.speed += forward * dt
    body.side_speed += sideways * dt
    body.yaw_rate += (front * cos - rear) / (2 * arm) * dt


@helper
def _tyre(slide: float, speed: float, stiffness: float, grip: float, dt: float) -> float:
    """Sideways acceleration of an axle sliding at `slide` m/s: linear in the slip angle, levelling off at `grip`."""
    # Near rest the slip angle is undefined. This floor allows just the force that ends the slide in one substep.
    reference = max(abs(speed) / stiffness, grip * dt)
    return -grip * slide / math.sqrt(reference**2 + slide**2)
