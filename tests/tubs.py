"""Small drives whose frames say which frame they are, and the real Donkeycar as a reader."""

import logging
from pathlib import Path

import numpy as np

from parts.recordings.writer import Moment, TubWriter
from vehicle.camera import Camera
from vehicle.world import WorldInfo

CAR = WorldInfo("car", camera=Camera(height=0.21), physical=True)
SIMULATOR = WorldInfo("sim", waits=True)


def picture(number):
    """Textured, more red than blue, with the number's bits as stripes along the top."""
    image = np.random.default_rng(number).integers(0, 40, (120, 160, 3), dtype=np.uint8)
    image[..., 0] += 180
    image[:16] = np.repeat([255 * (number >> bit & 1) for bit in range(20)], 8)[:, None]
    return image


def number_in(image):
    return sum(int(image[8, 8 * bit + 4, 1] > 127) << bit for bit in range(20))


def moment(number, time=None):
    steering = round(float(np.sin(number / 7)), 3)
    time = number / 20 if time is None else time
    return Moment(picture(number), time, "user", steering, 0.5, 0.1, 0.2, steering, 0.3)


def drive(recorder, numbers, recording=True):
    for number in numbers:
        recorder.run(*moment(number)[:9], recording)


def write_tub(folder, frames, world=CAR):
    with TubWriter(folder, world) as tub:
        tub.write([moment(number) for number in range(frames)])
    return folder


def read_with_donkeycar(folder):
    """The records that Donkeycar's training would get, each with its decoded `image`."""
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    from donkeycar.parts.tub_v2 import Tub
    from PIL import Image

    root.handlers, root.level = handlers, level  # importing Donkeycar reconfigures logging
    tub = Tub(str(folder), read_only=True)
    records = list(tub)
    tub.close()
    for record in records:
        with Image.open(Path(folder, "images", record["cam/image_array"])) as image:
            record["image"] = np.asarray(image)
    return records


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
