"""Offers the built-in simulator to programs that were written for the Donkey simulator."""

import asyncio
import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from sim_bridge.donkey.served_car import ServedCar
from sim_bridge.donkey.wire import ENDLESS_SCENE, RATE_HZ, SCENE_OF_GYM_ID, Message, to_client
from sim_bridge.tracks.catalogue import ENDLESS_ROAD
from sim_bridge.tracks.layouts import NAMED_LOOPS
from vehicle.camera import Camera
from vehicle.car import Car
from vehicle.errors import KiangError

_DEFAULT_TRACK = "kidney"
_FLAT_OBJECT = re.compile(rb"\{[^{}]*\}")
_LONGEST_COMMAND = 1 << 16
_MOST_UNSENT_BYTES = 1 << 20
_MOST_CLIENTS = 64
_GREETING_DELAY = 0.1  # gym-donkeycar reads before it is able to answer
_REDIAL_SECONDS = 0.5


@dataclass(frozen=True)
class Offer:
    """What is served. With a `track`, every scene name opens it."""

    track: str | None
    seed: int
    car: Car
    camera: Camera
    tell: Callable[[str], None]

    @property
    def scenes(self) -> list[str]:
        return [*SCENE_OF_GYM_ID.values(), *NAMED_LOOPS]

    def car_in(self, scene: str) -> ServedCar:
        track = scene if scene in NAMED_LOOPS else ENDLESS_ROAD if scene == ENDLESS_SCENE else _DEFAULT_TRACK
        return ServedCar(self.track or track, self.seed, self.car, self.camera)


async def listen(offer: Offer, host: str, port: int) -> None:
    """Each client gets a car and a track to itself."""
    offer.car_in(_DEFAULT_TRACK).step()  # finds a bad track, and compiles, before anybody waits on it
    clients = asyncio.Semaphore(_MOST_CLIENTS)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.CancelledError):  # at Ctrl-C, which asyncio would log as a fault
            async with clients:
                await _Session(offer, writer).run(reader)

    try:
        server = await asyncio.start_server(serve, host, port)
    except (OSError, UnicodeError) as error:
        raise KiangError(f"cannot listen on {host}:{port}, which is in use or not on this computer") from error
    try:
        offer.tell(f"Serving donkey://{host}:{server.sockets[0].getsockname()[1]}. Ctrl-C ends it.")
        await asyncio.Event().wait()
    finally:
        server.close()


async def dial(offer: Offer, host: str, port: int) -> None:
    """gym-donkeycar 1.0 is itself the server, so the simulator calls it, again and again."""
    offer.car_in(_DEFAULT_TRACK).step()
    offer.tell(f"Dialling {host}:{port} until it answers. Ctrl-C ends it.")
    while True:
        try:
            reader, writer = await asyncio.open_connection(host, port)
        except ConnectionRefusedError:
            pass
        except (OSError, UnicodeError) as error:
            raise KiangError(f"cannot reach {host}:{port} ({error}); check --dial") from error
        else:
            await _Session(offer, writer).run(reader)
        await asyncio.sleep(_REDIAL_SECONDS)


class _Session:
    def __init__(self, offer: Offer, writer: asyncio.StreamWriter) -> None:
        self._offer, self._writer = offer, writer
        self._car: ServedCar | None = None
        self._complained: set[str] = set()

    async def run(self, reader: asyncio.StreamReader) -> None:
        streaming, unread = asyncio.create_task(self._stream()), b""
        try:
            await asyncio.sleep(_GREETING_DELAY)
            self._send(to_client("scene_selection_ready", loaded="1"))
            with suppress(ConnectionError):
                while len(unread) < _LONGEST_COMMAND and (received := await reader.read(_LONGEST_COMMAND)):
                    whole, brace, unread = (unread + received).rpartition(b"}")
                    for text in _FLAT_OBJECT.findall(whole + brace):
                        self._take(text)
        finally:
            streaming.cancel()
            self._writer.close()

    async def _stream(self) -> None:
        due = time.monotonic()
        while True:
            due = max(due + 1 / RATE_HZ, time.monotonic())
            await asyncio.sleep(due - time.monotonic())
            if self._car:
                self._send(self._car.step())

    def _send(self, data: bytes) -> None:
        """A client that has stopped reading misses frames."""
        if not self._writer.is_closing() and self._writer.transport.get_write_buffer_size() < _MOST_UNSENT_BYTES:
            self._writer.write(data)

    def _take(self, text: bytes) -> None:
        kind = "message"
        try:
            message = json.loads(text)
            kind = f"{message.get('msg_type')!r:.30}"
            self._obey(message)
        except (ValueError, RecursionError, KiangError):
            if kind not in self._complained:
                self._complained.add(kind)
                self._offer.tell(f"Ignored a {kind} that cannot be used: {text!r:.200}")

    def _obey(self, message: Message) -> None:
        match message.get("msg_type"), self._car:
            case "get_protocol_version", _:
                self._send(to_client("protocol_version", version="2"))
            case "get_scene_names", None:
                self._send(to_client("scene_names", scene_names=self._offer.scenes))
            case "load_scene", None:
                if (scene := message.get("scene_name")) not in self._offer.scenes:
                    raise ValueError(scene)
                self._car = self._offer.car_in(str(scene))
                self._send(to_client("car_loaded"))
            case "control", ServedCar() as car:
                car.control(message)
            case "reset_car", ServedCar() as car:
                car.reset()
            case "cam_config", ServedCar() as car:
                car.set_camera(message)
            case "exit_scene", _:
                self._car = None
            case "quit_app", _:
                self._writer.close()
