"""The physical car as a world: a camera, and a drive train behind the actuator process."""

from contextlib import ExitStack

import numpy as np

from parts.actuator.client import DriveTrain
from parts.cameras.feed import CameraFeed
from vehicle.camera import SensorCrop
from vehicle.car import Car
from vehicle.config import CarConfig
from vehicle.view import View
from vehicle.world import STEERING, THROTTLE, Observation, World, WorldInfo


def car_info(config: CarConfig, view: View | None = None) -> WorldInfo:
    """`view` is the pilot's. Unless car.toml says otherwise, the camera shows as much of its sensor as that did."""
    camera = config.camera
    usual: SensorCrop = "full" if camera.sensor_crop == "auto" else camera.sensor_crop
    nominal = None
    if camera.source == "replay":
        from parts.cameras.replay import replayed_recording

        recording = replayed_recording(camera)
        usual, nominal = recording.sensor_crop, recording.camera
    crop = view.sensor_crop if view and camera.sensor_crop == "auto" and camera.source == "pi" else usual
    return WorldInfo(
        "car",
        rate_hz=camera.fps,
        car=config.car_over(Car()),
        camera=config.camera_over(nominal) if crop == usual else None,  # [lens] describes the usual view alone
        measured=config.measured,
        sensor_crop=crop,
        physical=True,
    )


def view_mismatch(config: CarConfig, view: View | None, shown: SensorCrop | None = None) -> str | None:
    """What to tell the driver before arming, if a pilot with this view learned from another part of the sensor."""
    shown = shown or car_info(config, view).sensor_crop
    if view is None or view.sensor_crop == shown:
        return None
    if config.camera.source == "replay":
        fix = "replay a recording like those that it learned from"
    elif config.camera.source == "usb":
        fix = f'if it learned from this very camera, set camera.sensor_crop = "{view.sensor_crop}"'
    else:
        fix = 'start with this pilot, and camera.sensor_crop = "auto"'
    return f"the pilot learned from the sensor's {view.sensor_crop} view, but the camera shows the {shown} view; {fix}"


class PhysicalCar(World):
    """It starts disarmed: commands move nothing until `drive_train.arm()`."""

    def __init__(self, config: CarConfig, view: View | None = None) -> None:
        self.info = car_info(config, view)
        self._config = config
        self._captured: float | None = None
        with ExitStack() as resources:
            self.drive_train: DriveTrain = DriveTrain(config)
            resources.callback(self.drive_train.close)
            self._feed = CameraFeed(config.camera, self.info.sensor_crop)
            resources.callback(self._feed.close)
            resources.callback(self.drive_train.disarm)
            self.drive_train.wait_until_ready()
            self._feed.wait_until_ready()
            self._resources = resources.pop_all()

    def view_mismatch(self, view: View | None) -> str | None:
        return view_mismatch(self._config, view, self.info.sensor_crop)

    def observe(self) -> Observation:
        first = self._captured is None
        image, self._captured = self._feed.next_frame()
        return Observation(time=np.array([self._captured]), first=np.array([first]), frame=image[None])

    def act(self, commands: np.ndarray) -> None:
        if self._captured is not None:
            self.drive_train.send(commands[0, STEERING], commands[0, THROTTLE], self._captured)

    def close(self) -> None:
        self._resources.close()
