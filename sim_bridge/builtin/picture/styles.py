"""The kinds of world that episodes are drawn from."""

import numpy as np

from sim_bridge.builtin.chance import Chance
from sim_bridge.builtin.picture.looks import Palette

_WOOD, _GRASS = np.array([1.3, 0.95, 0.65]), np.array([0.85, 1.25, 0.55])
_YELLOW, _ORANGE, _BLUE = np.array([0.95, 0.82, 0.2]), np.array([1, 0.42, 0.1]), np.array([0.12, 0.35, 0.7])


def plain_looks(chance: Chance) -> np.ndarray:
    """Clear edge lines on a floor or a mat of any colour, in an empty room."""
    p = Palette(chance, "plain")
    dark_lines, bare = p.sometimes(0.2), p.sometimes(0.45)
    shade = np.where(dark_lines, p.between(0.5, 0.85), p.between(0.1, 0.6))
    faintest, boldest = np.where(dark_lines, shade - 0.28, shade + 0.28), np.where(dark_lines, 0.05, 0.97)
    p.set(road=p.colour(shade, 0.15), floor=p.colour(p.between(0.12, 0.82), 0.35))
    p.set(bare, floor=p.colour(shade, 0.35))
    p.set(bare, road=p.looks["floor"])
    p.set(edge=p.colour(p.between(faintest, boldest), 0.2), edge_width=p.between(0.035, 0.075))
    p.set(p.sometimes(0.35), centre_width=p.between(0.02, 0.05), centre=p.colour(p.between(faintest, boldest), 0.5))
    p.set(centre_dash=p.between(0.4, 1.2), dash_period=p.between(0.25, 0.7))
    p.set(grain=p.between(0, 0.25), grain_along=p.scale(10, 60), stains=p.between(0, 0.15))
    p.set(grain_across=p.looks["grain_along"], uneven_light=p.between(0, 0.5), shadows_per_metre=p.between(0.3, 1.2))
    p.set(room=p.between(5, 12), margin=p.between(1.5, 4), wall=p.colour(p.between(0.3, 0.9), 0.15))
    p.set(clutter=p.colour(p.between(0.2, 0.8), 0.3), clutter_share=p.between(0.2, 0.7), gaudy=p.between(0.1, 0.6))
    p.set(clutter_across=p.scale(0.3, 1), clutter_up=p.scale(0.4, 1), detail_share=p.between(0, 0.2))
    p.set(gain=p.colour(1.0, 0.05) * p.between(0.75, 1.15)[:, None], vignette=p.between(0, 0.3))
    p.set(noise=p.between(0, 0.015), pattern=p.between(500, 1500))
    return p.looks


def wild_looks(chance: Chance) -> np.ndarray:
    """The tracks that people really lay out, in the rooms and the light that they have."""
    p = Palette(chance, "wild")
    _floor(p)
    _lane(p)
    p = Palette(chance, "wild room", p.looks)
    _room(p)
    _light(p)
    _camera(p)
    return p.looks


def blind(looks: np.ndarray, chance: Chance, share: float) -> None:
    """Leave `share` of these looks with no track to see: a bare floor, a wall up close, or a covered lens."""
    p = Palette(chance, "blind", looks)
    lost, how = p.sometimes(share), p.between(0, 1)
    p.set(lost, trackless=1, road=looks["floor"], covered=0, barrier_height=0)
    p.set(lost, edge_width=0, centre_width=0, crossing_width=0)
    p.set(lost & (how > 0.45), room=p.scale(0.03, 0.3), clutter_across=p.scale(0.5, 20), clutter_up=p.scale(0.5, 20))
    covered = lost & (how > 0.7)
    p.set(covered, room=0.01, lamp_share=0, skirting=0, clutter_share=0, detail_share=0, bumper_top=10)
    p.set(covered, wall=p.colour(p.between(0, 1) ** 2, p.between(0, 1) ** 2), vignette=p.between(-0.2, 0.6))
    p.set(covered, noise=p.scale(0.001, 0.15), props_beside=0, props_on_lane=0, haze=0)


def _floor(p: Palette) -> None:
    kind, angle, shade = p.between(0, 1), p.between(0, 2 * np.pi), p.between(0.12, 0.75)
    wood, tile, grass = kind < 0.25, (kind >= 0.25) & (kind < 0.42), kind > 0.87
    p.set(floor=p.colour(shade, p.between(0, 0.7) ** 2), floor_cos=np.cos(angle), floor_sin=np.sin(angle))
    p.set(grain=p.between(0, 0.8) ** 2, grain_along=p.scale(15, 120), stains=p.between(0, 0.65) ** 2)
    p.set(grain_across=p.looks["grain_along"], stains_per_metre=p.scale(2, 14))
    p.set(wood, floor=p.colour(0.85 * shade, 0.12) * _WOOD, grain_along=p.scale(1.5, 8), grain=p.between(0.05, 0.3))
    p.set(wood, boards_along=p.scale(0.5, 3), boards_across=p.scale(5, 16), stagger=p.between(0.2, 0.8))
    p.set(tile, boards_along=p.scale(0.6, 5), grain=p.between(0, 0.15))
    p.set(tile, boards_across=p.looks["boards_along"])
    p.set(board_shades=p.between(0, 0.6) ** 2, seam_width=p.scale(0.002, 0.01), seam_shade=p.between(-0.7, 0.35))
    p.set(grass, floor=p.colour(p.between(0.2, 0.5), 0.25) * _GRASS, grain=p.between(0.3, 0.9))
    p.set(road=p.looks["floor"])
    mat = grass | p.sometimes(0.35)
    p.set(mat, road=p.colour(p.between(0.05, 0.65), p.between(0, 0.6) ** 2), covered=1, road_width=p.between(1, 1.4))


def _lane(p: Palette) -> None:
    road, floor = p.looks["road"].mean(axis=1), p.looks["floor"].mean(axis=1)
    kind = p.between(0, 1)
    walled, centre_only = kind < 0.17, (kind >= 0.17) & (kind < 0.22)
    # With no line at all, the mat itself must stand out.
    unmarked = (kind >= 0.22) & (kind < 0.36) & (np.abs(np.log(road / floor)) > 0.45)
    edged = ~centre_only & ~unmarked & (~walled | p.sometimes(0.25))
    p.set(unmarked | walled, road_width=1)

    def paint(saturation: float) -> np.ndarray:
        darker = (road > 0.62) | ((road > 0.3) & p.sometimes(0.25))
        shade = np.where(darker, road * p.between(0.1, 0.6), p.between(np.minimum(1.25 * road + 0.12, 0.95), 1))
        colour = p.colour(shade, saturation * p.between(0, 1) ** 2)
        return np.where(
            (darker & p.sometimes(0.3))[:, None], _BLUE * p.between(0.7, 1.3)[:, None] * 1.6 * road[:, None], colour
        )

    p.set(edge=paint(0.9), centre=paint(1.0), dash_period=p.scale(0.15, 0.8), wear=p.between(-0.2, 0.3))
    p.set(edged, edge_width=p.scale(0.02, 0.085))
    p.set(p.sometimes(0.06), edge_dash=p.between(0.5, 0.85))
    p.set(centre_only | p.sometimes(np.where(walled, 0.1, 0.42)), centre_width=p.scale(0.02, 0.06))
    p.set(
        p.sometimes(0.6) & (road < 0.6),
        centre=_YELLOW * p.colour(p.between(0.85, 1), 0.15) + p.between(0, 0.3)[:, None] * [0, 0.3, 1],
    )
    p.set(p.sometimes(np.where(centre_only, 0.75, 0.6)), centre_dash=p.between(0.35, 0.7))
    p.set(crossing=p.colour(p.between(0.2, 1), p.between(0, 1)), crossing_period=p.scale(4, 25))
    p.set(p.sometimes(0.5), crossing_width=p.scale(0.03, 0.25), chequer=p.sometimes(0.3))

    pale = (road < 0.55) & p.sometimes(0.8)
    p.set(
        barrier=p.colour(
            np.where(pale, p.between(1.3 * road + 0.1, 1), road * p.between(0.2, 0.6)), p.between(0, 0.8) ** 2
        )
    )
    p.set(walled | (edged & p.sometimes(0.08)), barrier_height=p.scale(0.05, 0.35), barrier_shading=p.between(0, 0.4))
    p.set(edged, barrier_offset=p.between(1.02, 1.45))
    p.set(barrier_period=p.scale(0.3, 1.5), barrier_share=p.between(1.15, 1.6), barrier_stripes=p.sometimes(0.2))
    cups = p.sometimes(0.3) & (p.looks["barrier_height"] > 0)
    p.set(
        cups,
        barrier_period=p.scale(0.08, 0.3),
        barrier_share=p.between(0.55, 1.1),
        barrier_height=p.between(0.06, 0.12),
    )


def _room(p: Palette) -> None:
    p.set(room=p.between(5, 16), margin=p.scale(0.15, 5), wall=p.colour(p.between(0.15, 0.95), p.between(0, 0.6) ** 2))
    p.set(clutter=p.colour(p.between(0.15, 0.7), 0.4), clutter_share=p.between(0, 0.9), gaudy=p.between(0, 1.1) ** 2)
    fineness = 1 / (1 + 0.4 * p.looks["margin"])  # clutter finer than a pixel would only sparkle
    p.set(
        clutter_across=fineness * p.scale(0.5, 4),
        clutter_up=fineness * p.scale(0.7, 4),
        detail_share=p.between(0, 0.8) ** 2,
    )
    p.set(p.sometimes(0.4), skirting=p.between(-0.6, 0.6), skirting_height=p.between(0.05, 0.15))
    p.set(p.sometimes(0.75), props_beside=p.between(0.1, 0.8))
    p.set(p.sometimes(0.2), props_on_lane=p.between(0.02, 0.12))
    p.set(prop_spacing=p.scale(0.5, 1.4), cone=_ORANGE * p.colour(p.between(0.7, 1), 0.3), pattern=p.between(500, 1500))
    p.set(p.sometimes(0.3), cone=p.colour(p.between(0.3, 0.8), 1.0))


def _light(p: Palette) -> None:
    p.set(uneven_light=p.between(0, 0.8), shadows_per_metre=p.scale(0.5, 2.5))
    p.set(p.sometimes(0.5), shadow_share=p.between(0.2, 0.55), shadow_depth=p.between(0.15, 0.7))
    p.set(shadow_blur=p.scale(0.005, 0.3), dapple=p.between(0, 0.8) ** 2)
    p.set(p.sometimes(0.45), gloss=p.between(0.2, 0.72) ** 2)
    p.set(p.sometimes(0.65), lamp_share=p.between(0.05, 0.45), lamp_power=p.scale(0.5, 5))
    p.set(lamps_across=p.scale(2, 12), lamps_up=p.scale(3, 14))


def _camera(p: Palette) -> None:
    # Automatic exposure evens out dark and pale floors, but only in part.
    ground = 0.7 * p.looks["road"].mean(axis=1) + 0.3 * p.looks["floor"].mean(axis=1)
    exposure = (0.42 / ground) ** p.between(0, 0.6) * np.where(
        p.sometimes(0.15), p.between(0.3, 0.7), p.between(0.7, 1.2)
    )
    p.set(gain=2 * p.colour(0.5, p.between(0, 0.6) ** 2) * exposure[:, None], vignette=p.between(0, 0.45))
    p.set(blur=p.scale(1, 2), noise=p.scale(0.002, 0.02), haze=p.between(-0.05, 0.06) * np.minimum(exposure, 1))
    p.set(p.sometimes(0.08), jpeg_quality=p.between(60, 90))
    p.set(p.sometimes(0.25), bumper_top=p.between(0.42, 0.62), bumper_curve=p.scale(0.1, 4))
    p.set(bumper=p.colour(p.between(0.15, 0.7) ** 2, 0.5), bumper_holes=p.between(-0.3, 0.6))
