"""The live views' sockets. A stage moves only while its page answers, so a hidden or closed tab costs nothing."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from aiohttp import WSMsgType, web
from pydantic import Field, ValidationError

from kiang.garage import workspace
from kiang.garage.api import FieldError, Named, blaming, command_line, explained
from kiang.garage.drafts import outline
from kiang.garage.runs import Runs, newest_policy
from kiang.garage.stages import Contest, Practice, Stage, Wishes
from kiang.racing import Person, Race
from kiang.scoring.lineup import line_up
from sim_bridge.tracks.catalogue import find_track
from vehicle.errors import KiangError
from vehicle.settings import Settings

_RACE_HZ = 32.0  # a frame that comes late now and then still leaves 30 in each second
_UNANSWERED_FRAMES = 6
_CATCH_UP_SECONDS = 0.25
_WARM_UP_DELAY = 0.5  # the first page loads meanwhile
_Result = TypeVar("_Result")
# The simulator's one thread. A frame waits on it for the warm-up, and so never compiles the same code again.
_simulator = ThreadPoolExecutor(1, "Simulator")


class Entries(Settings):
    track: str
    pilots: list[str] = Field(max_length=15)
    person: bool = False
    laps: int | None = Field(None, ge=1, le=1000)
    traffic: int | None = Field(None, ge=0, le=50)
    seed: int = Field(0, ge=0, le=2**31)


def routes(runs: Runs) -> list[web.RouteDef]:
    async def practice(asked: str, socket: web.WebSocketResponse) -> Stage:
        name = Named.model_validate_json(asked).name
        track = str(runs.look_up(name)[1].form.get("track"))
        world = workspace.world(track)
        if track not in workspace.MADE_AS_DRIVEN:
            await socket.send_json({"track": await asyncio.to_thread(lambda: outline(find_track(track)))})
        while not (policy := newest_policy(name)):
            with suppress(TimeoutError):
                await socket.receive(timeout=0.2)
                raise ConnectionError("the page has gone")
        return await simulating(Practice, name, world, policy)

    return [web.get("/api/race", _live(_race)), web.get("/api/practice", _live(practice))]


def simulating(function: Callable[..., _Result], *arguments: object) -> Awaitable[_Result]:
    return asyncio.wrap_future(_simulator.submit(function, *arguments))


async def warm_up(_: web.Application) -> None:
    """After an install the simulator takes a while to compile, which can happen while the first track is drawn."""
    asyncio.get_running_loop().call_later(_WARM_UP_DELAY, _simulator.submit, _drive_a_step)


def _drive_a_step() -> None:
    Race([("", Person())], "sim:oval").step()


async def _race(asked: str, socket: web.WebSocketResponse) -> Stage:
    entries = Entries.model_validate_json(asked)
    stage = await simulating(_contest, entries)
    await socket.send_json({"command": _command(entries)})
    return stage


def _contest(entries: Entries) -> Contest:
    if not (entries.pilots or entries.person):
        raise FieldError("pilots", "add a pilot, or drive a car yourself")
    with blaming("pilots"):
        found = workspace.pilots()
        for name in entries.pilots:
            workspace.pilot_files(workspace.one_of(found, name, "pilot"))
        grid = [*[("You", Person())] * entries.person, *line_up(entries.pilots, entries.seed)]
    request = workspace.world_request((pilot for _, pilot in grid), whole_frames=entries.person)
    options: dict[str, Any] = entries.model_dump(include={"seed", "laps", "traffic"})
    with blaming("track"):
        return Contest(Race(grid, workspace.world(entries.track), rate_hz=_RACE_HZ, request=request, **options))


def _command(entries: Entries) -> str:
    world = ["--world", workspace.world(entries.track), *["--seed", entries.seed] * bool(entries.seed)]
    if not entries.pilots:
        return command_line("drive", *world, "--record", workspace.RECORDINGS / "drive")
    counts = {"--laps": entries.laps, "--traffic": entries.traffic}
    options = [word for pair in counts.items() if pair[1] is not None for word in pair]
    return command_line("race", *entries.pilots, *world, *options)


def _live(open_stage: Callable[[str, web.WebSocketResponse], Awaitable[Stage]]) -> Callable[..., Any]:
    """The page's first message says what to show. Each later one answers a frame."""

    async def handle(request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(compress=False, max_msg_size=2**16)
        await socket.prepare(request)
        with suppress(ConnectionError):
            try:
                if (asked := await socket.receive()).type is WSMsgType.TEXT:
                    await _play(await open_stage(asked.data, socket), socket)
            except (ValidationError, KiangError, FileNotFoundError, PermissionError) as error:
                await socket.send_json({"problem": explained(error)})
            await socket.close()
        return socket

    return handle


async def _play(stage: Stage, socket: web.WebSocketResponse) -> None:
    wishes, credit = Wishes(), asyncio.Semaphore(_UNANSWERED_FRAMES)

    async def listen() -> None:
        nonlocal wishes
        try:
            async for message in socket:
                wishes = Wishes.model_validate_json(message.data)
                credit.release()
        finally:
            credit.release()

    listener, due = asyncio.create_task(listen()), time.monotonic()
    try:
        while await credit.acquire() and not listener.done():
            state, pictures = await simulating(stage.advance, wishes)
            for picture in pictures:
                await socket.send_bytes(picture)
            await socket.send_json(state)
            due = max(due + 1 / stage.race.info.rate_hz, time.monotonic() - _CATCH_UP_SECONDS)
            await asyncio.sleep(due - time.monotonic())
        await listener
    finally:
        listener.cancel()
        _simulator.submit(stage.close)
