"""CarRacing for training. The stock game spends most of its time drawing 800,000 pixels that it then shrinks to 9,216.

This has the game's own physics, tracks and score, and draws nearly the same picture with a fifth of the pixels.
"""

import functools
import math
from typing import Any

import cv2
import numpy as np
import pygame
from gymnasium.envs.box2d import car_dynamics as body
from gymnasium.envs.box2d import car_racing as stock

_SIDE = 4 * stock.STATE_W
_FRACTION_BITS = 4
_LOST_IN_SHRINKING = 2  # grey levels, as the game rounds down
_WINDOW = np.array([stock.WINDOW_W, stock.WINDOW_H])
_PANEL_HEIGHT = stock.WINDOW_H // 8
_PANEL = pygame.Rect(0, stock.WINDOW_H - _PANEL_HEIGHT, stock.WINDOW_W, _PANEL_HEIGHT)
_PANEL_ROWS = stock.STATE_H // 8
_SCORE_AT = (60, stock.WINDOW_H - _PANEL_HEIGHT // 2)
_FURTHEST_SEEN = math.hypot(stock.WINDOW_W / 2, 3 * stock.WINDOW_H / 4)  # pixels from the car
_SQUARE = np.array([0, 1, 1 + 1j, 1j])
_CENTRED_SQUARE = 2 * _SQUARE - 1 - 1j
_FIELD = stock.PLAYFIELD * _CENTRED_SQUARE
_GRASS = stock.GRASS_DIM * (np.add.outer(np.arange(-20, 20, 2), 1j * np.arange(-20, 20, 2)).reshape(-1, 1) + _SQUARE)


class HurriedCarRacing(stock.CarRacing):
    """Points are complex numbers here."""

    surf: Any
    skipping = False
    """While this is set, `step` draws nothing unless the game is over."""

    def _create_track(self) -> bool:
        if made := super()._create_track():
            road = np.array([corners for corners, _ in self.road_poly]) @ [1, 1j]
            self._ground = np.vstack([_FIELD, _GRASS, road])
            self._colours = [self.bg_color, *[self.grass_color] * len(_GRASS), *(paint for _, paint in self.road_poly)]
            self._middles = self._ground.mean(axis=1)
            self._radii = np.abs(self._ground - self._middles[:, None]).max(axis=1)
        return made

    def _render(self, mode: str) -> Any:
        assert self.car
        x, y = self.car.hull.position
        ending = self.new_lap or self.tile_visited_count == len(self.track) or max(abs(x), abs(y)) > stock.PLAYFIELD
        if self.skipping and not ending:
            return None
        scene = self._scene(complex(x, y))
        frame: np.ndarray = cv2.resize(scene, (stock.STATE_W, stock.STATE_H), interpolation=cv2.INTER_AREA)
        frame -= np.minimum(frame, _LOST_IN_SHRINKING)
        frame[-_PANEL_ROWS:] = self._instruments()
        return frame

    def _scene(self, position: complex) -> np.ndarray:
        assert self.car
        zoom = stock.SCALE * (0.1 * max(1 - self.t, 0) + stock.ZOOM * min(self.t, 1))
        near = np.flatnonzero(np.abs(self._middles - position) < _FURTHEST_SEEN / zoom + self._radii)
        ground = _on_canvas((self._ground[near] - position) * np.exp(-1j * self.car.hull.angle) * zoom)
        canvas = np.zeros((_SIDE, _SIDE, 3), np.uint8)
        for corners, number in zip(ground, near.tolist(), strict=True):
            cv2.fillConvexPoly(canvas, corners, tuple(map(int, self._colours[number])), cv2.LINE_8, _FRACTION_BITS)
        for corners, colour in _car(zoom):
            cv2.fillConvexPoly(canvas, corners, colour, cv2.LINE_8, _FRACTION_BITS)
        return canvas

    def _instruments(self) -> np.ndarray:
        """At full size, because a pilot reads its speed from them."""
        self.surf = self.surf or pygame.Surface(tuple(_WINDOW))
        self._render_indicators(*_WINDOW.tolist())
        digits = _digits(f"{self.reward:04.0f}")
        self.surf.blit(digits, digits.get_rect(center=_SCORE_AT))
        return self._create_image_array(self.surf.subsurface(_PANEL), (stock.STATE_W, _PANEL_ROWS))


def _on_canvas(points: np.ndarray) -> np.ndarray:
    """From window pixels right of and ahead of the car, to OpenCV's fixed point."""
    in_window = np.stack([points.real, -points.imag], axis=-1) + _WINDOW * (0.5, 0.75)
    return np.rint((in_window * _SIDE / _WINDOW - 0.5) * 2**_FRACTION_BITS).astype(np.int32)


@functools.lru_cache(128)
def _car(zoom: float) -> list[tuple[np.ndarray, tuple[int, int, int]]]:
    """Its wheels are drawn straight."""
    wheel = _CENTRED_SQUARE.real * body.WHEEL_W + 1j * _CENTRED_SQUARE.imag * body.WHEEL_R
    wheels = [(wheel + complex(*place), body.WHEEL_COLOR) for place in body.WHEELPOS]
    hull = (body.HULL_POLY1, body.HULL_POLY2, body.HULL_POLY3, body.HULL_POLY4)
    parts = [*wheels, *((np.array(part) @ [1, 1j], (204, 0, 0)) for part in hull)]
    return [(_on_canvas(corners * body.SIZE * zoom), colour) for corners, colour in parts]


@functools.lru_cache(2048)
def _digits(text: str) -> pygame.Surface:
    pygame.font.init()
    return pygame.font.Font(pygame.font.get_default_font(), 42).render(text, True, (255, 255, 255), (0, 0, 0))
