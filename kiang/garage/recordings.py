"""The Recordings page: frames, commands, a pilot's predictions, and deleted ranges."""

import asyncio
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from aiohttp import web
from pydantic import Field

from kiang.garage import workspace
from kiang.garage.api import FieldError, Named, answer, blaming, command_line, explained, listed, read_form
from kiang.prediction import predictions
from parts.agent_view import UNFAMILIAR, decoded
from parts.operators.serving import HEADERS
from parts.pictures import jpeg
from parts.recordings.deletions import deleted_records, mark_records
from parts.recordings.reader import read_recording
from parts.recordings.recording import Recording
from parts.recordings.tubs import V1, V2
from srl.encoder import encoder_of
from vehicle.errors import KiangError
from vehicle.pilot import Pilot
from vehicle.world import STEERING, THROTTLE

_REPORT_SECONDS, _FRAMES_CHARTED_A_SECOND = 0.4, 20_000


class Frame(Named):
    at: int = Field(ge=0)
    """Its place among the frames, deleted ones included."""


class Predicting(Named):
    pilot: str


class Marking(Named):
    first: int
    last: int
    deleted: bool


def open_recording(asked: Named) -> dict[str, Any]:
    _recording.cache_clear()  # it may have grown
    recording = _recording(asked.name)
    steered = np.where(recording.by_hand[:, None], recording.commands, recording.applied)
    return {
        "kind": recording.kind,
        "can_delete": recording.kind in (V1, V2),
        "rate_hz": recording.rate_hz,
        "damaged": recording.damaged,
        "notes": recording.notes,
        "numbers": recording.indexes.tolist(),
        "seconds": listed(recording.driving_time, 2),
        "steering": listed(steered[:, STEERING]),
        "throttle": listed(steered[:, THROTTLE]),
        "deleted": _deleted(recording),
        "unfamiliar": UNFAMILIAR,
        "command": command_line("tub", "check", recording.path),
    }


def show_frame(asked: Frame) -> web.Response:
    recording = _recording(asked.name)
    if asked.at >= len(recording):
        raise KiangError(f"{asked.name} has only {len(recording):,} frames")
    return web.Response(body=jpeg(recording.frame(asked.at), quality=92), content_type="image/jpeg", headers=HEADERS)


def mark_range(marking: Marking) -> dict[str, Any]:
    recording, first, last = _recording(marking.name), marking.first, marking.last
    if not (numbers := [number for number in recording.indexes.tolist() if first <= number <= last]):
        raise FieldError("last", f"there are no records from {first} to {last}")
    with blaming("last"):
        changed = mark_records(recording.path, numbers, marking.deleted)
    command = command_line("tub", "delete" if marking.deleted else "restore", recording.path, max(first, 0), last)
    return {"deleted": _deleted(recording), "changed": changed, "command": command}


async def predict(request: web.Request) -> web.StreamResponse:
    """Lines of JSON, each with the next frames' results or a problem. It ends early if the page stops reading."""
    asked = await read_form(request, Predicting)
    with blaming("pilot"):
        recording = await asyncio.to_thread(_recording, asked.name)
        pilot = await asyncio.to_thread(workspace.pilot, asked.pilot)
    response = web.StreamResponse(headers=HEADERS)
    await response.prepare(request)
    lines = _lines(pilot, recording, command_line("predict", asked.pilot, recording.path))
    with suppress(ConnectionError):
        while line := await asyncio.to_thread(next, lines, None):
            await response.write(json.dumps(line).encode() + b"\n")
    return response


def _lines(pilot: Pilot, recording: Recording, command: str) -> Iterator[dict[str, Any]]:
    try:
        with blaming("pilot"):
            for rows in _batches(pilot, recording):
                yield {"rows": rows, "command": command}
    except FieldError as error:  # it is too late for a status
        yield {"problem": explained(error)}


def _batches(pilot: Pilot, recording: Recording) -> Iterator[list[Any]]:
    """Rows of steering, throttle, and how strange the pilot's encoder finds the frame."""
    period = max(_REPORT_SECONDS, len(recording) / _FRAMES_CHARTED_A_SECOND)  # each has the page chart them all again
    encoder, rows, due = encoder_of(pilot), [], time.monotonic() + _REPORT_SECONDS
    for command, percept in predictions(pilot, recording):
        rows.append([*command, decoded(encoder, percept).strangeness if encoder and percept else np.nan])
        if time.monotonic() > due:
            yield listed(np.array(rows))
            rows, due = [], time.monotonic() + period
    yield listed(np.array(rows))


@lru_cache(maxsize=4)
def _recording(name: str) -> Recording:
    folder = workspace.wholly_inside(workspace.one_of(workspace.recordings(), name, "recording"))
    recording = read_recording(folder, with_deleted=True)
    if not len(recording):
        raise KiangError(f"{name} has no frames that can be shown ({recording.damaged} are damaged)")
    return recording


def _deleted(recording: Recording) -> list[list[int]]:
    """Each deleted range's first frame, and the one after its last."""
    is_deleted = np.isin(recording.indexes, list(deleted_records(recording.path)))
    ranges: list[list[int]] = np.flatnonzero(np.diff(np.pad(is_deleted, 1))).reshape(-1, 2).tolist()
    return ranges


ROUTES = [
    web.get("/api/recording", answer(open_recording, Named)),
    web.get("/api/recording/frame", answer(show_frame, Frame)),
    web.post("/api/recording/predict", predict),
    web.post("/api/recording/mark", answer(mark_range, Marking)),
]
