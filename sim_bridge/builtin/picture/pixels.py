"""What the drawing passes share: their scratch table, and arithmetic on one pixel.

Passes are loops without branches over one flat float32 array at constant offsets, which is what LLVM turns into SIMD.
Every constant is a float32, since a single float64 would halve the speed.
"""

from typing import Any

import numpy as np

from sim_bridge.builtin.compiled import helper
from vehicle.view import MAX_FRAME_SIDE

f32, i32, u32 = np.float32, np.int32, np.uint32
ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)

STRIDE = MAX_FRAME_SIDE + 80  # not a power of two, or every row would share one cache set
(
    RIGHT, DOWN,  # image coordinates
    EAST, NORTH, SLOPE, ANGLE,  # the ray: its unit direction on the floor, its fall per metre, a pixel's angular size
    WALL, REACH, FLOOR,  # metres to the wall, and to the floor or wall; the share of the pixel that is floor
    OFFSET, HALF_WIDTH, ALONG, FACING,  # on the track; FACING is the offset gained per metre along the ray
    ROAD, SHADE, LIGHT, MOTTLE,  # the share of the pixel that is lane; the floor's pattern; its lighting; its wear
    RED, GREEN, BLUE,
    SCRATCH_SIZE,
) = range(0, 21 * STRIDE, STRIDE)  # fmt: skip
Colour = tuple[Any, Any, Any]
OFF_THE_MAP = f32(1e4)


@helper
def unit(value: Any) -> Any:
    return min(max(value, ZERO), ONE)


@helper
def mix(low: Any, high: Any, share: Any) -> Any:
    return low + (high - low) * share


@helper
def rgb(field: np.ndarray) -> Colour:
    return field[0], field[1], field[2]


@helper
def blend(under: Colour, over: Colour, share: Any) -> Colour:
    return mix(under[0], over[0], share), mix(under[1], over[1], share), mix(under[2], over[2], share)


@helper
def lit(colour: Colour, gain: Any, glow: Any) -> Colour:
    return colour[0] * gain + glow, colour[1] * gain + glow, colour[2] * gain + glow


@helper
def tinted(colour: Colour, bits: Any, amount: Any) -> Colour:
    """`colour` with each channel changed at random, by the last three draws in `bits`."""
    red, green, blue = draw(bits, 2) - HALF, draw(bits, 3) - HALF, draw(bits, 4) - HALF
    return colour[0] * (ONE + amount * red), colour[1] * (ONE + amount * green), colour[2] * (ONE + amount * blue)


@helper
def get(table: np.ndarray, red: int) -> Colour:
    return table[red], table[red + STRIDE], table[red + 2 * STRIDE]


@helper
def put(table: np.ndarray, red: int, colour: Colour) -> None:
    table[red], table[red + STRIDE], table[red + 2 * STRIDE] = colour


@helper
def step(value: Any) -> Any:
    """1 above zero, 0 below."""
    return unit(f32(1e4) * value)


@helper
def fraction(value: Any) -> Any:
    return value - np.floor(value)


@helper
def stripe(distance: Any, width: Any, sharpness: Any) -> Any:
    """The share of a pixel, 1 / `sharpness` across, that a stripe covers when its middle is `distance` away."""
    return unit((HALF * width - distance) * sharpness + HALF) - unit((-HALF * width - distance) * sharpness + HALF)


@helper
def stripes(phase: Any, share: Any, sharpness: Any) -> Any:
    """The same for stripes of period 1. Where pixels are too large to tell them apart, their mean."""
    sharp = stripe(abs(fraction(phase) - HALF), share, sharpness)
    return mix(min(share, ONE), sharp, unit(min(sharpness - ONE, f32(100) * (ONE - share))))


@helper
def scramble(u: Any, v: Any) -> Any:
    """Random bits that are the same all over the unit square that holds (u, v)."""
    bits = u32(u32(i32(np.floor(u))) * u32(0x27D4EB2D) + u32(i32(np.floor(v))) * u32(0x165667B1))
    return u32(u32(bits ^ (bits >> u32(15))) * u32(0x2C1B3C6D))


@helper
def draw(bits: Any, number: int) -> Any:
    """One of five numbers from 0 to 1 in `bits`."""
    return f32(i32((bits >> u32(26 - 6 * number)) & u32(63))) * f32(1 / 63)


@helper
def smooth_noise(u: Any, v: Any) -> tuple[Any, Any]:
    """Two unrelated fields from 0 to 1, with features about 1 across."""
    a, b, c, d = scramble(u, v), scramble(u + ONE, v), scramble(u, v + ONE), scramble(u + ONE, v + ONE)
    across, up = fraction(u), fraction(v)
    return (
        mix(mix(draw(a, 0), draw(b, 0), across), mix(draw(c, 0), draw(d, 0), across), up),
        mix(mix(draw(a, 1), draw(b, 1), across), mix(draw(c, 1), draw(d, 1), across), up),
    )
