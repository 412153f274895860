"""The Tracks page: list, open, draw, import, check and save."""

import asyncio
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from aiohttp import web

from kiang.garage import workspace
from kiang.garage.api import MAX_REQUEST_BYTES, FieldError, Name, Named, answer, blaming, command_line, listed
from kiang.garage.drafts import Draft, Stroke, faults, outline
from sim_bridge.tracks.catalogue import SAVED_TRACKS, find_track
from sim_bridge.tracks.files import read_track_file
from sim_bridge.tracks.layouts import NAMED_LOOPS
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.files import replacing

_THUMBNAIL_POINTS = 160
_OWN_HANDLES = 200  # a file with no more points than this is edited by them


class Saving(Draft):
    name: Name
    replace: bool = False


def list_tracks() -> list[dict[str, Any]]:
    tracks = []
    for name in (*workspace.own_tracks(), *NAMED_LOOPS):
        try:
            about = outline(find_track(name), _THUMBNAIL_POINTS)
        except KiangError as error:
            about = {"problem": str(error)}
        tracks.append(about | {"name": name, "own": name not in NAMED_LOOPS})
    return tracks


def open_track(asked: Named) -> dict[str, Any]:
    if asked.name in NAMED_LOOPS:
        draft = Draft.of_track(find_track(asked.name))
    else:
        draft = _draft_of_file(workspace.one_of(workspace.own_tracks(), asked.name, "track"))
    return {"draft": draft.model_dump(), "command": _command(asked.name)}


async def import_track(request: web.Request) -> web.Response:
    """The body is the file. Nothing is kept until the track is saved."""
    if (request.content_length or 0) > MAX_REQUEST_BYTES:
        raise FieldError("file", f"that file is over {MAX_REQUEST_BYTES // 10**6} MB, which no track is")
    content = await request.read()
    with blaming("file"), tempfile.TemporaryDirectory(prefix=".import-", dir=".") as folder:
        (file := Path(folder, "upload")).write_bytes(content)
        try:
            draft = await asyncio.to_thread(_draft_of_file, file)
        except KiangError as error:
            raise KiangError(str(error).replace(str(file), "that file")) from error
    return web.json_response(draft.model_dump())


def check_draft(draft: Draft) -> dict[str, Any]:
    track = draft.track()
    return outline(track) | {"faults": faults(track, _car()), "tightest": 1 / max(np.abs(track.curvature).max(), 1e-6)}


def find_racing_line(draft: Draft) -> dict[str, Any]:
    from vehicle.racing_line import racing_line

    track = draft.track()
    line = racing_line(track.points, track.half_width, track.closed, _car())
    return {"line": listed(np.column_stack([line.points, line.speeds])), "lap_time": line.lap_time}


def save_track(saving: Saving) -> dict[str, Any]:
    name, track = saving.name, saving.track()
    if name.lower() in (*NAMED_LOOPS, *workspace.MADE_AS_DRIVEN):
        raise FieldError("name", f"{name} is one of Kiang's own tracks; choose another name")
    taken = [known for known in workspace.own_tracks() if known.lower() == name.lower()]
    if taken and not (saving.replace and taken == [name]):
        raise FieldError("name", f"there is a track called {taken[0]} already; choose another name")
    if track.closed:
        rows = np.vstack([saving.rows(), saving.rows()[:1]])
    else:  # a few points, far apart, could be read as a loop
        rows = np.column_stack([track.points, 2 * track.half_width])
    with blaming("name"), replacing(workspace.inside(SAVED_TRACKS / f"{name}.csv")) as temporary:
        np.savetxt(temporary, rows, "%.3f", ",", header="x,y,width", comments="")
    return {"name": name, "command": _command(name)}


def _draft_of_file(file: Path) -> Draft:
    track, read = find_track(str(file)), read_track_file(file)
    if len(read.points) > _OWN_HANDLES or np.ptp(read.widths) > 0:
        return Draft.of_track(track)
    return Draft(handles=listed(np.column_stack([read.points, read.widths])), closed=read.closed)


def _car() -> Car:
    return workspace.car_config().car_over(Car())


def _command(name: str) -> str:
    return command_line("drive", "--world", f"sim:{name}", "--pilot", "pretrained")


ROUTES = [
    web.get("/api/tracks", answer(list_tracks)),
    web.get("/api/track", answer(open_track, Named)),
    web.post("/api/track/draw", answer(lambda stroke: Draft.of_stroke(stroke).model_dump(), Stroke)),
    web.post("/api/track/import", import_track),
    web.post("/api/track/check", answer(check_draft, Draft)),
    web.post("/api/track/line", answer(find_racing_line, Draft)),
    web.post("/api/track/save", answer(save_track, Saving)),
]
