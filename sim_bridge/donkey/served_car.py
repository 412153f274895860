"""A car of the built-in simulator, told about as the Donkey simulator would."""

import base64
import math
from typing import Any

import cv2
import numpy as np

from sim_bridge.builtin.simulator import Simulator
from sim_bridge.builtin.variety import Starts, Variety
from sim_bridge.donkey.wire import RATE_HZ, RAW_PER_METRE, Message, to_client
from sim_bridge.outside import wrapped
from vehicle.camera import Camera
from vehicle.car import Car
from vehicle.view import View

_LINE_AHEAD = 0.2  # metres from where the car starts
_NODES = 100
_ENCODINGS = {"JPG": ".jpg", "PNG": ".png"}


class ServedCar:
    """Raises ValueError for a message that cannot be used, and is then unchanged."""

    def __init__(self, track: str, seed: int, car: Car, camera: Camera) -> None:
        self._track, self._seed, self._car = track, seed, car
        self._encoding, self._grey, self._frames = ".jpg", False, 0
        self._build(View.whole(160, 120, camera))

    def control(self, message: Message) -> None:
        steering, throttle, brake = (_value(message, name) for name in ("steering", "throttle", "brake"))
        self._steering, self._throttle = min(max(steering, -1), 1), min(max(throttle, -1), 1)
        self._brake = min(max(brake, 0), 1)

    def reset(self) -> None:
        self._simulator.reseed(self._seed)
        self._seen = self._simulator.observe()
        self._steering = self._throttle = self._brake = 0.0
        self._velocity, self._left_lane = np.zeros(2), False

    def set_camera(self, message: Message) -> None:
        """Zero leaves a value alone. The car goes back to the start."""
        width, height, depth, fov, pitch, up, forward = (
            _value(message, name) for name in ("img_w", "img_h", "img_d", "fov", "rot_x", "offset_y", "offset_z")
        )
        view = self._view
        if width and height:
            view = View.whole(min(round(width), 1024), min(round(height), 1024), view.camera)
        lens = (view.camera or Camera()).model_dump()
        if fov:  # from top to bottom
            lens["fov_deg"] = 2 * math.degrees(math.atan(math.tan(math.radians(fov) / 2) * view.aspect))
        if pitch:
            lens["pitch_deg"] = pitch
        if up or forward:
            lens |= {"height": up / RAW_PER_METRE, "forward": forward / RAW_PER_METRE}
        self._build(View.whole(view.width, view.height, Camera(**lens)))
        self._encoding = _ENCODINGS.get(str(message.get("img_enc")), self._encoding)
        self._grey = depth == 1 if depth else self._grey

    def step(self) -> bytes:
        """Move on by one frame, and tell of it."""
        before = self._seen
        throttle = -self._brake * (before.need("speed")[0] > 0) if self._brake else self._throttle
        self._simulator.act(np.array([[self._steering, throttle]]))
        seen = self._seen = self._simulator.observe()
        self._frames += 1
        track, now = self._simulator.track(), self._frames / RATE_HZ
        was, has = ((float(at.need("progress")[0]) - _LINE_AHEAD) / track.length for at in (before, seen))
        crossing = b""
        if track.closed and math.floor(was) != math.floor(has):
            moment = now - (has - math.floor(max(was, has))) / (has - was) / RATE_HZ
            crossing = to_client("collision_with_starting_line", starting_line_index=0, timeStamp=moment)
        node = math.floor(has * _NODES) % _NODES
        motion = self._motion(before.need("pose")[0], seen.need("pose")[0])
        left_lane = bool(seen.need("crashed")[0])
        hit, self._left_lane = left_lane and not self._left_lane, left_lane
        return crossing + to_client(
            "telemetry",
            steering_angle=self._steering,
            throttle=self._throttle,
            image=self._image(seen.need("frame")[0]),
            hit="lane_edge" if hit else "none",
            time=now,
            cte=-float(seen.need("offset")[0]) * RAW_PER_METRE,
            activeNode=node,
            totalNodes=_NODES,
            **motion,
        )

    def _build(self, view: View) -> None:
        self._simulator = Simulator(
            self._track, view=view, car=self._car, camera=view.camera, variety=Variety.none(), starts=Starts(0, 0)
        )
        self._view = view
        self.reset()

    def _motion(self, before: np.ndarray, pose: np.ndarray) -> dict[str, Any]:
        """In Unity's axes: x right, y up, z forward, and yaw clockwise from +z. Velocity is in the car's frame."""
        x, y, heading = pose.tolist()
        turn = wrapped(heading - before[2])
        dx, dy = (pose - before)[:2] * RATE_HZ
        midway = heading - turn / 2
        velocity = np.array([dx * math.sin(midway) - dy * math.cos(midway), self._seen.need("speed")[0]])
        acceleration, self._velocity = (velocity - self._velocity) * RATE_HZ, velocity
        vectors = {
            "pos": (x, 0, y),
            "vel": (velocity[0], 0, velocity[1]),
            "accel": (acceleration[0], 0, acceleration[1]),
            "gyro": (0, -turn * RATE_HZ, 0),
        }
        fields = {f"{name}_{axis}": float(v[i]) for name, v in vectors.items() for i, axis in enumerate("xyz")}
        return fields | {
            "speed": math.hypot(*velocity),
            "yaw": (90 - math.degrees(heading)) % 360,
            "pitch": 0,
            "roll": 0,
        }

    def _image(self, frame: np.ndarray) -> str:
        if self._grey:
            frame = cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        encoded = cv2.imencode(self._encoding, cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))[1]
        return base64.b64encode(encoded.tobytes()).decode()


def _value(message: Message, name: str) -> float:
    if not math.isfinite(value := float(str(message.get(name, 0)))):
        raise ValueError(f"{name} is {value}")
    return value
