"""Things that stand on the floor: walls and cups along the lane, and cones, legs, cars and boxes anywhere.

Each column of the picture is climbed from the bottom. Where its floor point passes under something, that thing is
remembered, and it hides the pixels above until their rays clear its top.
"""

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

(
    DISTANCE, TOP, RED, GREEN, BLUE,  # of the thing that the column last met
    LAST_REACH, LAST_CLEARANCE, LAST_ALONG, LAST_FACING,  # of the pixel below
    DEPTH,  # metres to what this row's pixel shows, while other cars are drawn
    COLUMNS_SIZE,
) = range(0, 11 * px.STRIDE, px.STRIDE)  # fmt: skip


@helper
def begin(columns: np.ndarray, width: int) -> None:
    for c in range(width):
        columns[DISTANCE + c], columns[TOP + c] = f32(1e-3), ZERO
        columns[LAST_REACH + c], columns[LAST_CLEARANCE + c] = ZERO, f32(0.05)
        columns[LAST_ALONG + c], columns[LAST_FACING + c] = ZERO, HALF


@helper
def is_clear(s: np.ndarray, columns: np.ndarray, c: int, height: Any) -> Any:
    """1 if this pixel's ray passes over the column's thing, else 0."""
    return step(height - s[px.SLOPE + c] * columns[DISTANCE + c] - columns[TOP + c])


@helper
def meet_barriers(s: np.ndarray, columns: np.ndarray, width: int, height: Any, look: Any) -> None:
    """For one row, which starts at `s[0]`."""
    for c in range(width):
        reach, last_reach, before = s[px.REACH + c], columns[LAST_REACH + c], columns[LAST_CLEARANCE + c]
        clearance = s[px.HALF_WIDTH + c] * look.barrier_offset - abs(s[px.OFFSET + c])
        # A thin wall between two lanes can fall between rows, but the jump along the track gives it away.
        jumped = abs(s[px.ALONG + c] - columns[LAST_ALONG + c]) - TWO * (reach - last_reach) - ONE
        leaves = step(before) * step(max(-clearance, min(jumped, last_reach)))
        enters = step(-before) * step(clearance)
        gained = min(abs(before) / max(abs(columns[LAST_FACING + c]), f32(0.02)), reach - last_reach)
        phase = (columns[LAST_ALONG + c] + gained * (ONE - columns[LAST_FACING + c] ** 2)) / look.barrier_period
        solid = unit((HALF * look.barrier_share - abs(fraction(phase) - HALF)) * f32(8))
        met = (leaves + enters) * is_clear(s, columns, c, height)
        shade = ONE - look.barrier_shading * (abs(s[px.EAST + c] - columns[LAST_FACING + c]) * HALF + ONE - solid)
        other = look.barrier_stripes * TWO * fraction(HALF * np.floor(phase))
        columns[DISTANCE + c] = mix(columns[DISTANCE + c], last_reach + gained, met)
        columns[TOP + c] = mix(columns[TOP + c], look.barrier_height * solid, met)
        colour = lit(blend(rgb(look.barrier), rgb(look.crossing), other), shade, ZERO)
        put(columns, RED + c, blend(get(columns, RED + c), colour, met))
        columns[LAST_CLEARANCE + c], columns[LAST_ALONG + c] = clearance, s[px.ALONG + c]
        columns[LAST_FACING + c] = s[px.FACING + c]


@helper
def meet_props(s: np.ndarray, columns: np.ndarray, width: int, x: Any, y: Any, height: Any, look: Any) -> None:
    """The floor is a grid, and each square may hold one thing."""
    for c in range(width):
        east, north, reach = s[px.EAST + c], s[px.NORTH + c], s[px.REACH + c]
        u, v = (x + east * reach) / look.prop_spacing, (y + north * reach) / look.prop_spacing
        place, kind = scramble(u, v), scramble(v + look.pattern, u)
        dx = (np.floor(u) + f32(0.3) + f32(0.4) * draw(place, 1)) * look.prop_spacing - x
        dy = (np.floor(v) + f32(0.3) + f32(0.4) * draw(place, 2)) * look.prop_spacing - y
        distance, aside = dx * east + dy * north, abs(dx * north - dy * east)
        beside_lane = step(abs(s[px.OFFSET + c]) - s[px.HALF_WIDTH + c] - f32(0.1))
        radius = f32(0.025) + mix(f32(0.08), f32(0.3) * look.prop_spacing, beside_lane) * draw(place, 3) ** 2
        chance = mix(look.props_on_lane, look.props_beside, beside_lane)
        there = min(
            min(chance - draw(place, 0) - f32(0.01), radius - aside), min(reach - distance, distance - f32(0.2))
        )
        fresh = step(distance + radius + HALF * distance - columns[LAST_REACH + c])
        met = step(there) * fresh * is_clear(s, columns, c, height)
        cone = step(f32(0.25) - draw(place, 4))
        top = mix(f32(0.08) + draw(kind, 0) ** 3, f32(3.5) * min(radius, f32(0.08)) * (ONE - aside / radius), cone)
        shade = (f32(0.05) + draw(kind, 1)) * (ONE - f32(0.3) * min(aside / radius, ONE))
        columns[DISTANCE + c] = mix(columns[DISTANCE + c], max(distance, columns[LAST_REACH + c]), met)
        columns[TOP + c] = mix(columns[TOP + c], top, met)
        colour = blend(tinted((shade, shade, shade), kind, look.gaudy), rgb(look.cone), cone)
        put(columns, RED + c, blend(get(columns, RED + c), colour, met))


@helper
def cover(s: np.ndarray, columns: np.ndarray, width: int, height: Any) -> None:
    for c in range(width):
        distance, top = columns[DISTANCE + c], columns[TOP + c]
        level = height - s[px.SLOPE + c] * distance
        share = px.stripe(level - HALF * top, top, ONE / (s[px.ANGLE + c] * distance + f32(1e-6)))
        put(s, px.RED + c, blend(get(s, px.RED + c), get(columns, RED + c), share))
        s[px.ROAD + c] *= ONE - share
        columns[LAST_REACH + c] = s[px.REACH + c]
