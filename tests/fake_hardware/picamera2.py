"""picamera2 with a Camera Module 2, traps included: colour order, cropped modes, captures that wait for ever."""

import json
import math
import socket
import time
from contextlib import suppress

import cv2
import fake_state as fake
import numpy as np

_SENSOR = (3280, 2464)
_MODES = [
    {"size": (640, 480), "fps": 206.65, "bit_depth": 10, "crop_limits": (1000, 752, 1280, 960)},
    {"size": (1640, 1232), "fps": 41.85, "bit_depth": 10, "crop_limits": (0, 0, *_SENSOR)},
    {"size": (1920, 1080), "fps": 47.57, "bit_depth": 10, "crop_limits": (680, 692, 1920, 1080)},
    {"size": _SENSOR, "fps": 21.19, "bit_depth": 10, "crop_limits": (0, 0, *_SENSOR)},
]
_CHANNELS = {"BGR888": [0, 1, 2], "RGB888": [2, 1, 0], "XBGR8888": [0, 1, 2, 0], "XRGB8888": [2, 1, 0, 0]}
_READOUT_SECONDS = 0.005


def _test_card():
    """Red rises to the right and green downwards, across the whole sensor."""
    green, red = np.mgrid[:256, :256].astype(np.uint8)
    return np.dstack([red, green, np.full_like(red, 40)])[None]


class _Request:
    def __init__(self, camera, image, metadata):
        self._camera, self._image, self._metadata = camera, image, metadata

    def make_array(self, name):
        assert name == "main"
        return self._image.copy()

    def get_metadata(self):
        return self._metadata

    def release(self):
        self._camera.free_buffers += 1


class Picamera2:
    def __init__(self, camera_num=0):
        self._state = fake.current()
        if camera_num or self._state.memory[fake.CAMERA_MISSING]:
            raise RuntimeError("No camera number 0 found")
        self._controls = {}
        self._images = self._started = None
        self._queued_job = False
        self._delivered = -1

    @property
    def sensor_modes(self):
        assert self._images is None, "reading sensor_modes reconfigures the camera"
        return _MODES

    def create_video_configuration(self, main=None, sensor=None, controls=None, buffer_count=6, queue=True):
        return {
            "main": {"size": (1280, 720), "format": "XBGR8888"} | (main or {}),
            "sensor": sensor or {},
            "controls": {"FrameDurationLimits": (33333, 33333)} | (controls or {}),
            "buffer_count": buffer_count,
        }

    def configure(self, config):
        size = config["main"]["size"]
        wanted = config["sensor"].get("output_size", size)
        mode = min(_MODES, key=lambda mode: abs(mode["size"][0] - wanted[0]))
        scene_file = self._state.folder / "scene.npy"
        scene = np.load(scene_file) if scene_file.exists() else _test_card()
        scale = np.tile(np.divide(scene.shape[2:0:-1], _SENSOR), 2)
        left, top, width, height = np.round(mode["crop_limits"] * scale).astype(int)
        seen = scene[:, top : top + height, left : left + width, _CHANNELS[config["main"]["format"]]]
        self._images = [cv2.resize(np.ascontiguousarray(image), size) for image in seen]
        self._size, self._channels = size, _CHANNELS[config["main"]["format"]]
        self._period = max(config["controls"]["FrameDurationLimits"][0] / 1e6, 1 / mode["fps"])
        self.free_buffers = config["buffer_count"]
        self.set_controls(config["controls"])

    def set_controls(self, controls):
        self._controls |= controls
        (self._state.folder / "controls.new").write_text(json.dumps(self._controls))
        (self._state.folder / "controls.new").replace(self._state.folder / "controls.json")

    def start(self):
        self._started = time.monotonic()

    def capture_request(self, wait=None):
        give_up = time.monotonic() + (wait or math.inf)
        memory = self._state.memory
        if memory[fake.CAMERA_UNPACED]:
            index, ready = self._delivered + 1, time.monotonic()
        else:
            index = max(self._delivered + 1, int((time.monotonic() - self._started) / self._period))
            ready = self._started + index * self._period
            time.sleep(max(ready - time.monotonic(), 0))
        while memory[fake.CAMERA_FROZEN] or not self.free_buffers:
            if time.monotonic() > give_up:
                self._queued_job = True
                raise TimeoutError
            time.sleep(0.005)
            ready = time.monotonic()
        image = self._look(index - self._delivered) if (self._state.folder / "scene.port").exists() else None
        if image is not None:  # a test that is slow to draw is not a slow camera
            ready = max(ready, time.monotonic() - self._period / 2)
        self._delivered = index
        self.free_buffers -= 1
        light_needed_us = 60_000 if memory[fake.DIM] else 2_000
        exposure_us = self._controls.get("ExposureTime") or min(light_needed_us, int(self._period * 1e6))
        metadata = {
            "SensorTimestamp": int((ready - _READOUT_SECONDS) * 1e9),
            "ExposureTime": exposure_us,
            "AnalogueGain": max(light_needed_us / exposure_us, 1.0),
            "ColourGains": (1.6, 1.8),
        }
        self._state.log_frame(ready - _READOUT_SECONDS)
        return _Request(self, self._images[index % len(self._images)] if image is None else image, metadata)

    def _look(self, periods):
        """Ask a test's `LiveScene` what is in front of the car. None if it has just ended."""
        with suppress(OSError, ValueError):
            port = int((self._state.folder / "scene.port").read_text())
            with socket.create_connection(("127.0.0.1", port)) as scene:
                scene.sendall(fake.GLANCE.pack(periods, *self._size))
                picture = np.frombuffer(scene.makefile("rb").read(), np.uint8).reshape(*self._size[::-1], 3)
            return picture[..., self._channels]
        return None

    def cancel_all_and_flush(self):
        self._queued_job = False

    def stop(self):
        assert not self._queued_job, "stopping behind a queued capture hangs"

    def close(self):
        self.stop()
