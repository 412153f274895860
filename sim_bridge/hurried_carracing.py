"""CarRacing for training, where drawing takes most of the time. What it does draw is the same, pixel for pixel."""

import math
from typing import Any

from gymnasium.envs.box2d import car_racing as stock

_FURTHEST_SEEN = math.hypot(stock.WINDOW_W / 2, 3 * stock.WINDOW_H / 4)  # pixels from the car
_LARGEST_SHAPE = math.sqrt(2) * stock.GRASS_DIM


class HurriedCarRacing(stock.CarRacing):
    """Its `step` draws nothing. `frame` does, and leaves out what is off the screen."""

    def frame(self) -> Any:
        assert self.car
        self._position = tuple(self.car.hull.position)
        return super()._render("state_pixels")

    def _render(self, mode: str) -> None:
        """`step` calls this for every frame."""

    def _draw_colored_polygon(
        self, surface: Any, poly: Any, color: Any, zoom: float, translation: Any, angle: float, clip: bool = True
    ) -> None:
        if not clip or math.dist(poly[0], self._position) < _FURTHEST_SEEN / zoom + _LARGEST_SHAPE:
            super()._draw_colored_polygon(surface, poly, color, zoom, translation, angle, clip)
