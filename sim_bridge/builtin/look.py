"""How an episode's world looks. To add an effect, give it a range here and use it in the renderer."""

import numpy as np

from sim_bridge.builtin.chance import Chance

_COLOURS = ("floor", "road", "edge", "centre", "wall", "clutter")
_RANGES = {
    "edge_width": (0.035, 0.075),
    "centre_width": (-0.04, 0.05),  # none when it is thinner than tape
    "dash_period": (0.25, 0.7),
    "dash_share": (0.4, 1.2),  # solid above 1
    "grain": (0.0, 0.14),
    "grain_per_metre": (6.0, 40.0),
    "uneven_light": (0.0, 0.22),
    "light_per_metre": (0.15, 0.6),
    "room": (4.0, 12.0),  # metres of floor in view
    "clutter_per_radian": (3.0, 14.0),
    "exposure": (0.7, 1.15),
    "vignette": (0.0, 0.3),
    "noise": (0.0, 0.02),
    "pattern": (0.0, 4096.0),  # where in the noise tables this episode starts
}
LOOK = np.dtype([(name, "f4", 3) for name in _COLOURS] + [(name, "f4") for name in _RANGES])

_LOW, _HIGH = np.array(list(_RANGES.values())).T
_THINNEST_TAPE = 0.02
_LINE_CONTRAST = 0.28
_BARE_FLOOR = 0.45  # share of tracks that are only lines on the floor
_DARK_LINES = 0.2


def random_looks(chance: Chance) -> np.ndarray:
    floor, road, edge, centre, wall, clutter, bare, dark = chance.uniform("shades", 8).T
    dark_lines, bare_floor = dark < _DARK_LINES, bare < _BARE_FLOOR
    road = np.where(dark_lines, 0.5 + 0.35 * road, 0.1 + 0.5 * road)
    floor = np.where(bare_floor, road, 0.12 + 0.7 * floor)
    nearest_line = np.where(dark_lines, road - _LINE_CONTRAST, road + _LINE_CONTRAST)
    furthest_line = np.where(dark_lines, 0.05, 0.97)
    edge, centre = (nearest_line + share * (furthest_line - nearest_line) for share in (edge, centre))

    brightness = np.column_stack([floor, road, edge, centre, 0.15 + 0.75 * wall, 0.05 + 0.85 * clutter])
    tints = chance.signed("tints", 3 * len(_COLOURS)).reshape(-1, len(_COLOURS), 3)
    tints = (tints - tints.mean(axis=2, keepdims=True)) * np.array([0.35, 0.15, 0.2, 0.5, 0.2, 0.4])[:, None]
    tints[bare_floor, 1] = tints[bare_floor, 0]
    colours = (brightness[:, :, None] * (1 + tints)).clip(0, 1).reshape(len(floor), -1)

    amounts = _LOW + (_HIGH - _LOW) * chance.uniform("look", len(_RANGES))
    looks = np.hstack([colours, amounts]).astype(np.float32).view(LOOK)[:, 0]
    looks["centre_width"] *= looks["centre_width"] >= _THINNEST_TAPE
    return looks
