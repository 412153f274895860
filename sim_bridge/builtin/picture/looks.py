"""How an episode's world looks. To add an effect: give it a field here, draw it in a pass, and vary it in a style."""

import numpy as np

from sim_bridge.builtin.chance import Chance

_COLOURS = ("floor", "road", "edge", "centre", "crossing", "barrier", "cone", "wall", "clutter", "bumper", "gain")
# Each field, with the value at which it does nothing. Lengths are in metres, and shares run from 0 to 1.
_AMOUNTS = {
    # The floor, whose pattern is turned by an angle. Scales are per metre.
    **{"floor_cos": 1, "floor_sin": 0, "grain": 0, "grain_along": 20, "grain_across": 20},
    **{"stains": 0, "stains_per_metre": 5},
    **{"boards_along": 1, "boards_across": 0, "stagger": 0, "board_shades": 0, "seam_width": 0, "seam_shade": 0},
    # The lane. `road_width` is in lane widths, `covered` hides the boards, and a dash share of 1 is a solid line.
    **{"road_width": 1, "covered": 0, "edge_width": 0, "edge_dash": 1, "centre_width": 0, "centre_dash": 1},
    **{"dash_period": 0.4, "wear": 0, "crossing_period": 20, "crossing_width": 0, "chequer": 0},
    # Light.
    **{"uneven_light": 0, "shadows_per_metre": 0.5, "shadow_share": 0, "shadow_depth": 0, "shadow_blur": 0.1},
    **{"dapple": 0, "gloss": 0, "lamp_share": 0, "lamp_power": 0, "lamps_across": 5, "lamps_up": 8},
    # The room: its walls are `margin` from the track, and never further away than `room`.
    **{"room": 12, "margin": 3, "clutter_across": 1, "clutter_up": 1, "clutter_share": 0, "detail_share": 0},
    **{"gaudy": 0, "skirting": 0, "skirting_height": 0.1},
    # Things that stand. `barrier_offset` is in lane half widths; a share under 1 makes a row of cups.
    **{"barrier_height": 0, "barrier_offset": 1, "barrier_period": 1, "barrier_share": 2, "barrier_stripes": 0},
    **{"barrier_shading": 0, "prop_spacing": 1, "props_beside": 0, "props_on_lane": 0},
    # The camera. `blur` is in pixels, and the bumper is placed in image coordinates.
    **{"bumper_top": 10, "bumper_curve": 0, "bumper_holes": 0, "blur": 1, "vignette": 0, "haze": 0, "noise": 0},
    **{"jpeg_quality": 0, "pattern": 0, "trackless": 0},
}
LOOK = np.dtype([(name, "f4", 3) for name in _COLOURS] + [(name, "f4") for name in _AMOUNTS], align=True)
_NEUTRAL = np.array([1.0] * 3 * len(_COLOURS) + list(_AMOUNTS.values()), np.float32).view(LOOK)
_MOST_DRAWS = 192


class Palette:
    """A batch of looks being made up, and the random draws to make them from."""

    def __init__(self, chance: Chance, topic: str, looks: np.ndarray | None = None) -> None:
        self._draws = iter(chance.uniform(topic, _MOST_DRAWS).T)
        self.looks: np.ndarray = np.repeat(_NEUTRAL, len(chance)) if looks is None else looks

    def between(self, low: float | np.ndarray, high: float | np.ndarray) -> np.ndarray:
        return low + (high - low) * next(self._draws)

    def scale(self, low: float, high: float) -> np.ndarray:
        """Evenly over the orders of magnitude."""
        return low * (high / low) ** next(self._draws)

    def sometimes(self, chance: float | np.ndarray) -> np.ndarray:
        return next(self._draws) < chance

    def colour(self, brightness: np.ndarray | float, saturation: np.ndarray | float) -> np.ndarray:
        tint = np.array([self.between(-1, 1) for _ in range(3)])
        return (brightness * (1 + saturation * (tint - tint.mean(axis=0)))).T.clip(0.01, 1)

    def set(self, where: np.ndarray | None = None, **values: np.ndarray | float) -> None:
        for name, value in values.items():
            field = self.looks[name]
            np.copyto(
                field, value, "unsafe", where=True if where is None else where.reshape(-1, *[1] * (field.ndim - 1))
            )
