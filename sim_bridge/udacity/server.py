"""The WebSocket server that a Udacity simulator dials. It runs in a thread, and hands over each event."""

import asyncio
import re
import socket
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from aiohttp import WSCloseCode, WSMsgType, web

from sim_bridge.outside import MAX_MESSAGE_BYTES
from sim_bridge.udacity.wire import MANUAL
from vehicle.errors import KiangError

_PROMPT_SECONDS = 1.0
_BUSY_SECONDS = 3.0
_OF_NO_INTEREST = re.compile(r'(1|3|40|41)$|42\["(?!telemetry")')


class Event(NamedTuple):
    connection: web.WebSocketResponse
    text: str
    arrived: float
    oversize: bool = False


class Server:
    """Sends no greeting: each would put one more frame in circulation for good, and so add lag."""

    def __init__(self, host: str, port: int) -> None:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._listener = socket.create_server((host, port), family=family)
        except (OSError, UnicodeError) as error:
            cause = (getattr(error, "strerror", None) or str(error)).partition(" (")[0]
            raise KiangError(
                f"cannot listen on {host}:{port} for the Udacity simulator ({cause}); "
                "name an address of this computer that no other program is using"
            ) from error
        self.newest: web.WebSocketResponse | None = None
        """A scene that reloads makes a new connection, and may leave the old one open."""
        self._arrival = threading.Condition()
        self._unread: Event | None = None
        self._unanswered: Event | None = None
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="Udacity server", daemon=True)
        self._thread.start()

    def receive(self, seconds: float) -> Event | None:
        """The newest event of the newest connection, or None if none comes in time."""
        with self._arrival:
            self._arrival.wait_for(lambda: self._unread, seconds)
            event, self._unread = self._unread, None
        return event

    def answer(self, event: Event, text: str) -> None:
        """Never waits. An event that has been answered or overtaken gets nothing."""
        asyncio.run_coroutine_threadsafe(self._answer(event, text), self._loop)

    def close(self, last_words: str | None = None) -> None:
        if not self._loop.is_closed():
            if last_words and self.newest is not None:
                asyncio.run_coroutine_threadsafe(_send(self.newest, last_words), self._loop)
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        runner = web.ServerRunner(web.Server(self._talk, access_log=None), shutdown_timeout=0.05)
        await runner.setup()
        await web.SockSite(runner, self._listener).start()
        await self._closing.wait()
        await runner.cleanup()

    async def _talk(self, request: web.BaseRequest) -> web.StreamResponse:
        if "Origin" in request.headers:  # a browser sends one and the simulator does not, so no web page can pose as it
            raise web.HTTPForbidden
        connection = web.WebSocketResponse(max_msg_size=MAX_MESSAGE_BYTES, compress=False)
        await connection.prepare(request)
        self.newest = connection
        self._offer(None)
        prompting = asyncio.create_task(_prompt(connection))
        try:
            async for message in connection:
                text = message.data if message.type is WSMsgType.TEXT else f"  {message.data!r:.80}"
                oversize = getattr(message.data, "code", None) == WSCloseCode.MESSAGE_TOO_BIG
                if text == "2":
                    await _send(connection, "3")
                elif connection is self.newest and not _OF_NO_INTEREST.match(text):
                    self._offer(event := Event(connection, text, time.monotonic(), oversize))
                    prompting.cancel()
                    prompting = asyncio.create_task(self._keep_alive(event))
        finally:
            prompting.cancel()
        return connection

    def _offer(self, event: Event | None) -> None:
        with self._arrival:
            self._unread = self._unanswered = event
            self._arrival.notify()

    async def _answer(self, event: Event, text: str) -> None:
        if event is self._unanswered:
            self._unanswered = None
            await _send(event.connection, text)

    async def _keep_alive(self, event: Event) -> None:
        """While our side is busy, as when a learner starts, the exchange goes on and the frame stays recent."""
        await asyncio.sleep(_BUSY_SECONDS)
        await self._answer(event, MANUAL)


async def _prompt(connection: web.WebSocketResponse) -> None:
    """The socket can open before the scene listens, which loses the trigger for the first frame."""
    while True:
        await asyncio.sleep(_PROMPT_SECONDS)
        await _send(connection, MANUAL)


async def _send(connection: web.WebSocketResponse, text: str) -> None:
    with suppress(ConnectionError):
        await connection.send_str(text)
