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


class PhysicalCar(World):
    """It starts disarmed: commands move nothing until `drive_train.arm()`."""

    def __init__(self, config: CarConfig, view: View | None = None) -> None:
        """`view` is the pilot's. Unless car.toml says otherwise, the camera shows as much of its sensor as that did."""
        camera = config.camera
        usual: SensorCrop = "full" if camera.sensor_crop == "auto" else camera.sensor_crop
        self._crop_is_ours = camera.source == "pi"
        crop = view.sensor_crop if view and camera.sensor_crop == "auto" and self._crop_is_ours else usual
        self.info = WorldInfo(
            "car",
            rate_hz=camera.fps,
            car=config.car_over(Car()),
            camera=config.camera_over(None) if crop == usual else None,  # [lens] describes the usual view alone
            sensor_crop=crop,
            physical=True,
        )
        self._captured: float | None = None
        with ExitStack() as resources:
            self.drive_train = DriveTrain(config)
            resources.callback(self.drive_train.close)
            self._feed = CameraFeed(camera, crop)
            resources.callback(self._feed.close)
            resources.callback(self.drive_train.disarm)
            self.drive_train.wait_until_ready()
            self._feed.wait_until_ready()
            self._resources = resources.pop_all()

    def view_mismatch(self, view: View | None) -> str | None:
        """What to tell the driver before arming, if a pilot with this view learned from another part of the sensor."""
        if view is None or view.sensor_crop == self.info.sensor_crop:
            return None
        fix = 'set camera.sensor_crop = "auto"' if self._crop_is_ours else "record with this camera and train again"
        return (
            f"the pilot learned from the sensor's {view.sensor_crop} view, "
            f"but the camera shows the {self.info.sensor_crop} view; {fix}"
        )

    def observe(self) -> Observation:
        first = self._captured is None
        image, self._captured = self._feed.next_frame()
        return Observation(time=np.array([self._captured]), first=np.array([first]), frame=image[None])

    def act(self, commands: np.ndarray) -> None:
        if self._captured is not None:
            self.drive_train.send(commands[0, STEERING], commands[0, THROTTLE], self._captured)

    def close(self) -> None:
        self._resources.close()
