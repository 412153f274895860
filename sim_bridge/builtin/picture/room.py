"""The room's walls with their clutter and lamps, and their reflection in a glossy floor."""

from typing import Any

import numpy as np

from sim_bridge.builtin.compiled import helper
from sim_bridge.builtin.picture import pixels as px
from sim_bridge.builtin.picture.pixels import (
    HALF,
    ONE,
    TWO,
    ZERO,
    blend,
    draw,
    f32,
    fraction,
    get,
    lit,
    mix,
    put,
    rgb,
    scramble,
    step,
    tinted,
    unit,
)


@helper
def furnish(s: np.ndarray, count: int, x: Any, y: Any, height: Any, look: Any) -> None:
    """A ray that lands on the floor meets the wall below ground, at the very point that the floor mirrors."""
    for p in range(count):
        east, north, wall, slope, floor = (
            s[px.EAST + p],
            s[px.NORTH + p],
            s[px.WALL + p],
            s[px.SLOPE + p],
            s[px.FLOOR + p],
        )
        u = (x + y + (east + north) * wall) * look.clutter_across
        up = abs(height - slope * wall)
        v = up * look.clutter_up * (ONE - f32(0.6) * floor)  # reflections smear downwards
        large, small = scramble(u, v), scramble(f32(3.3) * u + look.pattern, f32(2.7) * v)
        thing = step(look.clutter_share - draw(large, 0)) * (ONE - f32(0.4) * floor)
        resolved = unit(ONE - f32(0.8) * floor - s[px.ANGLE + p] * wall * look.clutter_across)
        detail = resolved * step(look.detail_share - draw(small, 0))
        skirting = ONE + look.skirting * unit((look.skirting_height - up) / (s[px.ANGLE + p] * wall) + HALF)
        tone = skirting * mix(ONE, TWO * draw(small, 1), detail)
        shade = f32(1.8) * draw(large, 1) * draw(large, 1) + f32(0.1)

        bearing = (east - north * abs(east)) * look.lamps_across + look.pattern
        elevation = abs(slope) * look.lamps_up * (ONE - HALF * floor)
        lamp, du, dv = scramble(bearing, elevation), fraction(bearing) - HALF, fraction(elevation) - HALF
        spot = unit(ONE - (du * du + dv * dv) * (f32(4) + f32(30) * draw(lamp, 1)))
        glare = look.lamp_power * spot * spot * step(look.lamp_share - draw(lamp, 0))
        gloss = look.gloss / (ONE + f32(3) * abs(slope))
        clutter = lit(tinted(rgb(look.clutter), large, look.gaudy), shade, ZERO)
        behind = lit(blend(rgb(look.wall), clutter, thing), tone, glare)
        put(s, px.RED + p, blend(behind, get(s, px.RED + p), floor * (ONE - gloss)))
