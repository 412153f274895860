"""What the car and its camera do to the scene: the bumper in view, exposure, vignetting and noise."""

from typing import Any

import numpy as np

from sim_bridge.builtin.compiled import helper
from sim_bridge.builtin.picture import pixels as px
from sim_bridge.builtin.picture.pixels import (
    HALF,
    ONE,
    ZERO,
    blend,
    draw,
    f32,
    get,
    i32,
    lit,
    put,
    rgb,
    scramble,
    step,
    unit,
)


@helper
def show_bumper(s: np.ndarray, count: int, look: Any) -> None:
    for p in range(count):
        right, down = s[px.RIGHT + p], s[px.DOWN + p]
        part = scramble(abs(right) * f32(14) + look.pattern, down * f32(20))
        share = unit((down - look.bumper_top - look.bumper_curve * right * right * abs(right)) * f32(40))
        share *= step(draw(part, 0) - look.bumper_holes)
        put(s, px.RED + p, blend(get(s, px.RED + p), lit(rgb(look.bumper), HALF + draw(part, 1), ZERO), share))


@helper
def _byte(light: Any) -> Any:
    return i32(f32(255) * unit(light) + HALF)


@helper
def expose(s: np.ndarray, count: int, look: Any, noise: np.ndarray, frame: np.ndarray) -> None:
    for p in range(count):
        gain = ONE - look.vignette * (s[px.RIGHT + p] ** 2 + s[px.DOWN + p] ** 2)
        red, green, blue = lit(get(s, px.RED + p), gain, ZERO)
        speck, stain = look.haze + look.noise * noise[p], HALF * look.noise * noise[p + px.STRIDE]
        frame[3 * p] = _byte(red * look.gain[0] + speck + stain)
        frame[3 * p + 1] = _byte(green * look.gain[1] + speck)
        frame[3 * p + 2] = _byte(blue * look.gain[2] + speck - stain)
