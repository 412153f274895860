"""The Raspberry Pi camera, through picamera2."""

import itertools
import time
from collections.abc import Mapping, Sequence
from typing import Any

from parts.cameras.feed import FRAME_SECONDS, START_SECONDS, Frame, Frames
from vehicle.camera import SensorCrop
from vehicle.errors import KiangError
from vehicle.hardware_config import CameraConfig

_SETTLING_SECONDS = 1.0
_LOWEST_GAIN = 1.2  # sensors bottom out between 1.0 and 1.13


def import_picamera2() -> Any:
    try:
        import picamera2
    except ImportError as error:
        raise KiangError(
            f"picamera2 cannot be imported ({error}); run `sudo apt install python3-picamera2`, "
            "and make the virtual environment from the system's Python with --system-site-packages"
        ) from error
    except ValueError as error:
        raise KiangError(
            f"picamera2's simplejpeg was built for another numpy ({error}); "
            "run `pip install --force-reinstall --no-deps simplejpeg` in this environment"
        ) from error
    return picamera2


def full_view_mode(modes: Sequence[Mapping[str, Any]], fps: float) -> Mapping[str, Any]:
    """The smallest sensor mode that sees the whole sensor at this rate."""
    widest = max(mode["crop_limits"][2] for mode in modes)
    full = [mode for mode in modes if mode["crop_limits"][2] >= 0.97 * widest]
    quick = [mode for mode in full if mode["fps"] >= fps]
    if not quick:
        fastest = int(max(mode["fps"] for mode in full))
        raise KiangError(
            f"this camera shows its full view at up to {fastest} fps; "
            f'set camera.fps = {fastest}, or camera.sensor_crop = "centre"'
        )
    return min(quick, key=lambda mode: (mode["size"][0], -mode["bit_depth"]))


class _Adjuster:
    """Caps the exposure and locks the white balance, for neither of which libcamera has a setting."""

    def __init__(self, config: CameraConfig) -> None:
        self._longest_us = round(config.max_exposure_ms * 1e3)
        self._capped = False
        self._lock_colours = config.lock_white_balance
        self._settling_frames = round(_SETTLING_SECONDS * config.fps)
        self._frames = self._changed_at = 0

    def controls(self, metadata: Mapping[str, Any]) -> dict[str, Any]:
        self._frames += 1
        controls: dict[str, Any] = {}
        if self._lock_colours and self._frames >= self._settling_frames and "ColourGains" in metadata:
            self._lock_colours = False
            controls |= {"AwbEnable": False, "ColourGains": metadata["ColourGains"]}
        settled = self._frames - self._changed_at >= self._settling_frames
        if not self._capped and metadata.get("ExposureTime", 0) > self._longest_us:
            self._capped, self._changed_at = True, self._frames
            controls["ExposureTime"] = self._longest_us  # the gain stays automatic
        elif self._capped and settled and metadata.get("AnalogueGain", _LOWEST_GAIN) < _LOWEST_GAIN:
            self._capped = False
            controls["ExposureTime"] = 0  # automatic again, or bright light would burn the picture out
        return controls


def pi_frames(config: CameraConfig, crop: SensorCrop) -> Frames:
    picamera2 = import_picamera2()
    try:
        camera = picamera2.Picamera2(config.index) if config.index else picamera2.Picamera2()
    except (RuntimeError, IndexError) as error:
        raise KiangError(
            "no Pi camera was found, or another program has it; reseat its ribbon with the power off, "
            'or set camera.source = "usb" for a webcam'
        ) from error
    try:
        _configure(camera, config, crop)
        camera.start()
        adjuster = _Adjuster(config)
        for patience in itertools.chain([START_SECONDS], itertools.repeat(4 * FRAME_SECONDS)):
            request = camera.capture_request(wait=patience)
            try:
                image, metadata = request.make_array("main"), request.get_metadata()
            finally:
                request.release()
            if image.shape != (config.height, config.width, 3):
                raise KiangError(f"the camera gave frames of shape {image.shape}; try a camera.width that 64 divides")
            yield Frame(image, min(metadata["SensorTimestamp"] / 1e9, time.monotonic()))
            if controls := adjuster.controls(metadata):
                camera.set_controls(controls)
    except TimeoutError:
        camera.cancel_all_and_flush()  # the capture is still queued, and would block the close
        raise
    finally:
        camera.stop()
        camera.close()


def _configure(camera: Any, config: CameraConfig, crop: SensorCrop) -> None:
    # Left to itself, as Donkeycar leaves it, picamera2 picks the smallest mode, which is usually a crop of the centre.
    options = {}
    if crop == "full":
        mode = full_view_mode(camera.sensor_modes, config.fps)
        options["sensor"] = {"output_size": mode["size"], "bit_depth": mode["bit_depth"]}
    period_us = round(1e6 / config.fps)
    main = {"size": (config.width, config.height), "format": "BGR888"}  # which gives arrays in RGB order
    controls = {"FrameDurationLimits": (period_us, period_us)}
    camera.configure(camera.create_video_configuration(main=main, controls=controls, **options))
