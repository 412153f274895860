"""Serves the phone page. Its link holds a secret, without which the server shows and accepts nothing."""

import asyncio
import ipaddress
import secrets
import shutil
import socket
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import ifaddr
import numpy as np
from aiohttp import web
from aiohttp.typedefs import Handler

from parts import health
from parts.operators.controls import Controls
from parts.operators.live_view import LiveView
from parts.operators.phone_link import Action, PhoneLink
from parts.operators.serving import WebFiles, is_from_another_site
from vehicle.errors import KiangError

POWER_OFF = ("sudo", "-n", "systemctl", "poweroff")
MAX_VIEWERS = 16
_HEALTH_PERIOD = 2.0


class PhonePage:
    """A threaded part whose inputs are the pictures to show, one for each name in `feeds`.

    It outputs whether anyone is watching, and takes no notice of the next frame's pictures if nobody is.
    """

    def __init__(
        self, controls: Controls, host: str, port: int, feeds: Sequence[str] = ("camera",), key: str | None = None
    ) -> None:
        """Raises OSError if the address cannot be had. Without a `key`, each drive gets a new link."""
        self.actions: dict[str, Action] = {"power_off": lambda _: self._power_off()}
        """Messages that the page may send besides the usual controls, by their `do`."""
        self._controls = controls
        self._key = key or secrets.token_urlsafe(12)
        self._view = LiveView(feeds)
        self._files = WebFiles()
        self._health: dict[str, Any] = {}
        self._viewers: set[web.WebSocketResponse] = set()
        self._watched = False
        self._ended = threading.Event()
        self._serving = threading.Lock()
        self._listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)

    @property
    def links(self) -> list[str]:
        """One for each address that the page is served on, the likeliest first."""
        host, port = self._listener.getsockname()[:2]
        if ":" in host:
            host = "[::1]" if host == "::" else f"[{host}]"
        hosts = _own_addresses() if host == "0.0.0.0" else [host]
        return [f"http://{host}:{port}/{self._key}/" for host in hosts]

    def update(self) -> None:
        with self._serving:
            if not self._ended.is_set():
                asyncio.run(self._serve())

    def run_threaded(self, *pictures: np.ndarray | None) -> bool:
        if self._watched:
            self._view.show(pictures)
        self._watched = bool(self._viewers)
        return self._watched

    def shutdown(self) -> None:
        self._ended.set()
        with self._serving:
            self._listener.close()

    async def _serve(self) -> None:
        application = web.Application(middlewares=[self._admit])
        application.router.add_get("/{key}", self._add_slash)
        application.router.add_get("/{key}/link", self._link)
        application.router.add_get("/{key}/{name:[^/]*}", self._file)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.2)
        await runner.setup()
        await web.SockSite(runner, self._listener).start()
        watching = asyncio.create_task(self._watch_health())
        while not self._ended.is_set():
            await asyncio.sleep(0.1)
        watching.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(viewer.close() for viewer in self._viewers)), 0.2)
        await runner.cleanup()

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not secrets.compare_digest(request.match_info.get("key", "").encode(errors="replace"), self._key.encode()):
            raise web.HTTPForbidden(text="Open the link that `kiang drive` printed, or scan its QR code.")
        if is_from_another_site(request):
            raise web.HTTPForbidden(text="Other sites' pages cannot use this car.")
        return await handler(request)

    async def _add_slash(self, _: web.Request) -> web.Response:
        raise web.HTTPFound(f"/{self._key}/")

    async def _file(self, request: web.Request) -> web.Response:
        return self._files.response(request.match_info["name"] or "phone.html")

    async def _link(self, request: web.Request) -> web.WebSocketResponse:
        if len(self._viewers) >= MAX_VIEWERS:
            raise web.HTTPServiceUnavailable(text=f"{MAX_VIEWERS} pages are open already.")
        viewer = web.WebSocketResponse(heartbeat=5, compress=False, max_msg_size=4096)
        await viewer.prepare(request)
        self._viewers.add(viewer)
        try:
            await PhoneLink(viewer, self._controls, self._view, self._status, self.actions).serve()
        finally:
            self._viewers.discard(viewer)
        return viewer

    def _status(self) -> dict[str, Any]:
        return self._controls.status() | self._health | {"feeds": self._view.feeds}

    async def _watch_health(self) -> None:
        while self._controls.world.physical:
            self._health = await asyncio.to_thread(self._read_health)
            await asyncio.sleep(_HEALTH_PERIOD)

    def _read_health(self) -> dict[str, Any]:
        recorder = self._controls.recorder
        try:
            free = shutil.disk_usage(recorder.folder if recorder else ".").free
        except OSError:  # the card that was being recorded to has gone
            free = None
        return {"power": health.power_supply(), "temperature": health.temperature(), "free_bytes": free}

    def _power_off(self) -> None:
        def power_off() -> None:
            result = subprocess.run(POWER_OFF, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=20)
            if result.returncode:
                raise KiangError(f"`{' '.join(POWER_OFF)}` failed: {result.stderr.strip()}")

        if self._controls.world.physical:
            self._controls.safety.stop("the car is shutting down")
            self._controls.notices.tell("Shutting down. Wait for the Pi's green light to stay off")
            self._controls.later(power_off)


def _own_addresses() -> list[str]:
    """Read from the network interfaces, Wi-Fi first. Nothing is sent."""
    adapters = sorted(ifaddr.get_adapters(), key=lambda adapter: not adapter.nice_name.startswith("wl"))
    addresses = [ipaddress.IPv4Address(own.ip) for adapter in adapters for own in adapter.ips if own.is_IPv4]
    return [str(address) for address in addresses if not address.is_loopback] or ["127.0.0.1"]
