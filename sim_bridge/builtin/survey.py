"""Where each car is on its track, and what lies ahead of it."""

import math
from typing import Any

import numpy as np

from sim_bridge.builtin.compiled import helper, kernel, record
from vehicle.world import RAY_ANGLES, RAY_REACH_WIDTHS

PLACE = record("along progress offset half_width heading_error", "slot point")
"""`along` is metres from the track's first point, and `point` the nearest one."""

LANE_AHEAD = np.array([0.0, 0.3, 0.6, 0.9, 1.2, 1.6, 2.0, 2.6])
"""Metres along the centre line at which the lane is reported."""
_BODY_TRUTHS = 16
TRUTHS = _BODY_TRUTHS + 2 * len(LANE_AHEAD)
_SHORTEST_STRIDE = 0.25  # of a ray, in the lane's half widths


@kernel
def survey(
    bodies: np.ndarray,
    cars: np.ndarray,
    places: np.ndarray,
    sheets: np.ndarray,
    all_points: np.ndarray,
    lane: np.ndarray,
    truth: np.ndarray,
) -> None:
    """Update `places`, and fill in `lane` and `truth`."""
    for i in range(len(bodies)):
        body, car, place = bodies[i], cars[i], places[i]
        sheet = sheets[place.slot]
        points = all_points[sheet.first_point :]
        _locate(body, place, sheet, points)
        cos, sin = math.cos(body.heading), math.sin(body.heading)
        for k in range(len(LANE_AHEAD)):
            wanted = (place.along + LANE_AHEAD[k]) / sheet.spacing
            index = _on_track(math.floor(wanted + 0.5), sheet)
            point = points[index]
            beyond = (wanted - (math.floor(wanted + 0.5) if sheet.closed else index)) * sheet.spacing
            dx, dy = point.x + beyond * point.cos - body.x, point.y + beyond * point.sin - body.y
            lane[i, k, 0], lane[i, k, 1] = dx * cos + dy * sin, dy * cos - dx * sin
            truth[i, _BODY_TRUTHS + 2 * k] = lane[i, k, 1] / (0.3 + 0.3 * LANE_AHEAD[k])
            truth[i, _BODY_TRUTHS + 2 * k + 1] = point.curvature
        known = (
            2 * place.offset / place.half_width,
            4 * min(place.half_width - place.offset, 0.8) - 1.6,
            4 * min(place.half_width + place.offset, 0.8) - 1.6,
            3 * place.half_width - 1.5,
            3 * place.heading_error,
            1.5 * body.speed - 3,
            4 * body.side_speed,
            0.5 * body.yaw_rate,
            4 * body.wheel_angle,
            10 * car.grip - 8,
            30 * (car.delay + car.servo_lag) - 3.6,
            3 * car.top_speed * (1 - body.sag) - 10,
            10 * car.motor_lag - 2,
            25 * car.dead_band - 2,
            20 * car.steering_trim,
            0.05 * car.full_lock_deg / car.wheelbase - 6.25,
        )
        for k in range(_BODY_TRUTHS):
            truth[i, k] = known[k]


@kernel
def cast_rays(
    bodies: np.ndarray, places: np.ndarray, sheets: np.ndarray, all_points: np.ndarray, rays: np.ndarray
) -> None:
    """Metres to the lane's edge. Each ray strides on by its clearance from the edge, so it cannot jump a corner."""
    for i in range(len(bodies)):
        body, place = bodies[i], places[i]
        sheet, reach = sheets[place.slot], 2 * RAY_REACH_WIDTHS * place.half_width
        points = all_points[sheet.first_point :]
        for k in range(len(RAY_ANGLES)):
            east, north = math.cos(body.heading + RAY_ANGLES[k]), math.sin(body.heading + RAY_ANGLES[k])
            gone, index, clearance = 0.0, place.point, place.half_width - abs(place.offset)
            while clearance > 0 and gone < reach:
                stride, before = max(clearance, _SHORTEST_STRIDE * place.half_width), clearance
                x, y = body.x + (gone + stride) * east, body.y + (gone + stride) * north
                index = _nearest_point(x, y, index, sheet, points)
                point = points[index]
                clearance = point.half_width - abs((y - point.y) * point.cos - (x - point.x) * point.sin)
                gone += stride if clearance > 0 else stride * before / (before - clearance)
            rays[i, k] = min(gone, reach)


@helper
def _on_track(index: int, sheet: Any) -> int:
    if 0 <= index < sheet.points:
        return index
    return index % sheet.points if sheet.closed else min(max(index, 0), sheet.points - 1)


@helper
def _nearest_point(x: float, y: float, nearest: int, sheet: Any, points: np.ndarray) -> int:
    """Walk from the last nearest point to the new one, so that a car is never matched to a neighbouring stretch."""
    best = (points[nearest].x - x) ** 2 + (points[nearest].y - y) ** 2
    for direction in (1, -1):
        for _ in range(sheet.points):
            index = _on_track(nearest + direction, sheet)
            distance = (points[index].x - x) ** 2 + (points[index].y - y) ** 2
            if index == nearest or distance >= best:
                break
            best, nearest = distance, index
    return nearest


@helper
def _locate(body: Any, place: Any, sheet: Any, points: np.ndarray) -> None:
    place.point = _nearest_point(body.x, body.y, place.point, sheet, points)
    point = points[place.point]
    dx, dy = body.x - point.x, body.y - point.y
    ahead = dx * point.cos + dy * point.sin
    place.offset = dy * point.cos - dx * point.sin
    if sheet.closed or 0 < place.point < sheet.points - 1:
        ahead /= max(1 - point.curvature * place.offset, 0.3)
    along = place.point * sheet.spacing + ahead
    moved = along - place.along
    if sheet.closed:
        moved -= sheet.length * math.floor(moved / sheet.length + 0.5)
    place.along, place.progress, place.half_width = along, place.progress + moved, point.half_width
    error = body.heading - point.heading - point.curvature * ahead
    place.heading_error = error - 2 * math.pi * math.floor(error / (2 * math.pi) + 0.5)
