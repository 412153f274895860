"""CarRacing for training, where drawing takes most of the time. What it does draw is the same, pixel for pixel."""

import math
from typing import Any

from gymnasium.envs.box2d import car_racing as stock

_FURTHEST_SEEN = math.hypot(stock.WINDOW_W / 2, 3 * stock.WINDOW_H / 4)  # pixels from the car
_LARGEST_SHAPE = math.sqrt(2) * stock.GRASS_DIM


class HurriedCarRacing(stock.CarRacing):
    """It leaves out what is off the screen."""

    skipping = False
    """While this is set, `step` draws nothing unless the game is over."""

    def _render(self, mode: str) -> Any:
        assert self.car
        x, y = self._position = tuple(self.car.hull.position)
        ending = self.new_lap or self.tile_visited_count == len(self.track) or max(abs(x), abs(y)) > stock.PLAYFIELD
        return super()._render(mode) if ending or not self.skipping else None

    def _draw_colored_polygon(
        self, surface: Any, poly: Any, color: Any, zoom: float, translation: Any, angle: float, clip: bool = True
    ) -> None:
        if not clip or math.dist(poly[0], self._position) < _FURTHEST_SEEN / zoom + _LARGEST_SHAPE:
            super()._draw_colored_polygon(surface, poly, color, zoom, translation, angle, clip)
