"""Reconstruction sheets: frames above what the encoder kept of them."""

from pathlib import Path

import cv2
import numpy as np

from vehicle.files import write_file

SHEET_FRAMES = 16
_COLUMNS, _TILE_WIDTH = 8, 160
_ROAD_TINT = np.array([40, 230, 120])


def tint_road(pictures: np.ndarray, road: np.ndarray) -> np.ndarray:
    """Pictures with green where `road`, from 0 to 1, says that there is lane."""
    return (pictures + 0.5 * road[..., None] * (_ROAD_TINT - pictures)).astype(np.uint8)


def write_sheet(path: Path, *layers: np.ndarray) -> np.ndarray:
    """Each layer is the same frames in another form, and goes under the one before. Returns the sheet."""
    count, height, width, _ = layers[0].shape
    columns = min(_COLUMNS, count)
    size = (_TILE_WIDTH, round(_TILE_WIDTH * height / width))
    stacks = [
        np.pad(
            np.vstack([cv2.resize(layer[i], size) for layer in layers]), ((4, 4), (2, 2), (0, 0)), constant_values=255
        )
        for i in range(count // columns * columns)
    ]
    sheet = np.vstack([np.hstack(stacks[first : first + columns]) for first in range(0, len(stacks), columns)])
    write_file(path, cv2.imencode(".png", sheet[..., ::-1])[1].tobytes())
    return sheet
