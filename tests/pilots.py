"""Pilots for tests, and something for them to look at."""

import functools

import cv2
import numpy as np

from kiang import Camera, load_pilot


def blind_pilot_file(path):
    """A real pilot file that holds half throttle whatever the picture, and steers by it."""
    pilot = load_pilot("pretrained")
    pilot.shape = pilot.shape.overridden(["lookout=false", "actions.min_throttle=0.5", "actions.max_throttle=0.5"])
    pilot.save(path)
    return path


@functools.cache
def _untrained_pilot():
    from controllers.learning.apprentice import Apprentice
    from controllers.learning.recipe import Recipe

    recipe = Recipe().overridden(["policy.lookout=false"])
    return Apprentice(recipe, load_pilot("pretrained").encoder, seed=0, made={}).pilot(0)


def untrained_pilot_file(path):
    """A pilot whose actor has random weights. Making it needs the [train] extra."""
    _untrained_pilot().save(path)
    return path


def lane_picture(number, bend=0.0):
    """Frame `number` along a taped lane that bends right by `bend` radians a metre. It is not the simulator's."""
    camera, picture = Camera(), np.full((120, 160, 3), 70, np.uint8)
    picture[:36] = (170, 165, 150)
    dashes = [np.linspace(start, start + 0.2, 5).clip(0.1) for start in np.arange(0, 2, 0.4) - 0.05 * (number % 8)]
    for offset, along in [(0.4, np.linspace(0.1, 2, 40)), (-0.4, np.linspace(0.1, 2, 40)), *((0, d) for d in dashes)]:
        heading = np.exp(-1j * bend * along)
        centre = (1 - heading) / (1j * bend) if bend else along
        floor = np.concatenate(
            [centre + 1j * heading * (offset + 0.02), (centre + 1j * heading * (offset - 0.02))[::-1]]
        )
        right, down = camera.project(
            np.column_stack([floor.real, floor.imag, 0 * floor.real - camera.height]) @ camera.mount
        )
        corners = np.column_stack([80 + 80 * right, 60 + 80 * down])
        cv2.fillPoly(picture, [(16 * corners).astype(np.int32)], (235, 235, 225), cv2.LINE_AA, 4)
    return picture
