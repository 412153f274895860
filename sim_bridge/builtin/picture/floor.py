"""The floor: its pattern, its light, and the lane's markings. Each is averaged over the pixel's footprint."""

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
    lit,
    put,
    rgb,
    scramble,
    smooth_noise,
    stripe,
    stripes,
    unit,
)


@helper
def weather(s: np.ndarray, count: int, x: Any, y: Any, height: Any, look: Any) -> None:
    """Grain, stains, uneven light and shadows. (x, y) is the camera's place in the floor's pattern."""
    for p in range(count):
        reach = s[px.REACH + p]
        east, north = x + s[px.EAST + p] * reach, y + s[px.NORTH + p] * reach
        u, v = east * look.floor_cos + north * look.floor_sin, north * look.floor_cos - east * look.floor_sin
        footprint = s[px.ANGLE + p] * reach * reach / height
        grain = (draw(scramble(u * look.grain_along, v * look.grain_across), 0) - HALF) * look.grain
        stain, wear = smooth_noise(u * look.stains_per_metre, v * look.stains_per_metre)
        stain = (stain - HALF) * look.stains / (ONE + HALF * footprint * look.stains_per_metre)
        glow, cover = smooth_noise(east * look.shadows_per_metre, north * look.shadows_per_metre)
        cover += look.dapple * (wear - HALF)
        hardness = ONE / (look.shadow_blur + HALF * footprint * look.shadows_per_metre)
        shadow = look.shadow_depth * unit((look.shadow_share - cover) * hardness + HALF)
        texture = ONE + grain / (ONE + footprint * look.grain_along) + stain
        s[px.LIGHT + p] = texture * (ONE + look.uneven_light * (glow - HALF)) * (ONE - shadow)
        s[px.MOTTLE + p], s[px.SHADE + p] = wear, ZERO


@helper
def lay_boards(s: np.ndarray, count: int, x: Any, y: Any, height: Any, look: Any) -> None:
    """Boards, tiles or slabs, each of its own shade, with seams that are no part of the track."""
    for p in range(count):
        reach, east, north = s[px.REACH + p], s[px.EAST + p], s[px.NORTH + p]
        along, across = east * look.floor_cos + north * look.floor_sin, north * look.floor_cos - east * look.floor_sin
        narrow, stretch = s[px.ANGLE + p] * reach, reach / height
        v = (y * look.floor_cos - x * look.floor_sin + across * reach) * look.boards_across
        u = (x * look.floor_cos + y * look.floor_sin + along * reach) * look.boards_along + np.floor(v) * look.stagger
        sharp_u, sharp_v = ONE / (narrow * (ONE + abs(along) * stretch)), ONE / (narrow * (ONE + abs(across) * stretch))
        seam = max(
            stripe((HALF - abs(fraction(u) - HALF)) / look.boards_along, look.seam_width, sharp_u),
            stripe((HALF - abs(fraction(v) - HALF)) / look.boards_across, look.seam_width, sharp_v),
        )
        shade = (draw(scramble(u, v), 0) - HALF) * look.board_shades * unit(sharp_v / look.boards_across)
        s[px.SHADE + p] = shade + seam * look.seam_shade


@helper
def mark(s: np.ndarray, count: int, height: Any, look: Any) -> None:
    """The mat or road, its edge and centre lines, and lines across it."""
    for p in range(count):
        reach, side, half_width = s[px.REACH + p], abs(s[px.OFFSET + p]), s[px.HALF_WIDTH + p]
        # A pixel's footprint is long in the direction of view and narrow across it.
        narrow, stretch, facing = s[px.ANGLE + p] * reach, reach / height, s[px.FACING + p]
        across = ONE / (narrow * np.sqrt(ONE + facing * facing * stretch * stretch))
        lengthways = ONE / (narrow * (ONE + stretch * (ONE - facing * facing)))
        lane = unit((half_width - side) * across + HALF)
        road = unit((half_width * look.road_width - side) * across + HALF)
        dashes = s[px.ALONG + p] / look.dash_period
        dash_sharpness, paint = lengthways * look.dash_period, unit(ONE + f32(6) * (s[px.MOTTLE + p] - look.wear))
        edge = stripe(side - half_width + HALF * look.edge_width, look.edge_width, across)
        edge *= paint * stripes(dashes, look.edge_dash, dash_sharpness)
        centre = paint * stripe(side, look.centre_width, across) * stripes(dashes, look.centre_dash, dash_sharpness)
        crossing = (HALF - abs(fraction(s[px.ALONG + p] / look.crossing_period) - HALF)) * look.crossing_period
        squares = np.floor(s[px.OFFSET + p] * f32(12)) + np.floor(s[px.ALONG + p] * f32(12))
        crossing = (
            lane
            * stripe(crossing, look.crossing_width, lengthways)
            * (ONE - look.chequer * TWO * fraction(HALF * squares))
        )
        boards, light = ONE + s[px.SHADE + p] * (ONE - road * look.covered), s[px.LIGHT + p]
        colour = lit(blend(rgb(look.floor), rgb(look.road), road), boards, ZERO)
        colour = blend(blend(colour, rgb(look.edge), edge), rgb(look.centre), centre)
        put(s, px.RED + p, lit(blend(colour, rgb(look.crossing), crossing), light, ZERO))
        s[px.ROAD + p] = lane * s[px.FLOOR + p]
