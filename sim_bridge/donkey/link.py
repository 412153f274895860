"""One connection to a Donkey simulator, from the handshake on."""

import math
import select
import socket
import time
from collections import deque

from sim_bridge.donkey.settings import DonkeySettings
from sim_bridge.donkey.wire import Message, from_simulator, to_simulator
from sim_bridge.outside import MAX_MESSAGE_BYTES, Oversize, Program, picture
from vehicle.errors import KiangError

_LAUNCH_SECONDS = 60.0
_LISTED_SCENE_SECONDS = 20.0
_SCENE_LIST_SECONDS = 1.0
_RETRY_SECONDS = 0.1
_RESIZE_SECONDS = 1.0
"""Frames of the old size may follow `cam_config` for this long. Some simulators never obey it."""


class Disconnected(KiangError):
    """Every later read raises it again."""


class Link:
    def __init__(self, host: str, port: int, settings: DonkeySettings, program: Program | None = None) -> None:
        self.name = f"the Donkey simulator at {host}:{port}"
        self._settings = settings
        self._unread: deque[Message] = deque()
        self._tail = bytearray()
        self._awaited_shape: tuple[int, int] | None = None
        self._resize_by = math.inf
        self._socket = self._connect(host, port, program)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.settimeout(settings.silence_seconds)

    def open_scene(self, scene: str) -> None:
        """A simulator that already has a scene open keeps it, and cannot say which it is."""
        patience = self._settings.wait_seconds
        greeting = self._await(patience, "scene_selection_ready", "car_loaded", "telemetry")
        if not greeting:
            raise KiangError(f"{self.name} sent no greeting in {patience:g} s; check the port, or restart it")
        if greeting["msg_type"] == "scene_selection_ready":
            self._load(scene)
        self.configure()

    def configure(self) -> None:
        for message in self._settings.configuration():
            self.send(message)
        self._awaited_shape, self._resize_by = self._settings.requested_shape, math.inf

    def send(self, message: bytes) -> None:
        """A simulator that has gone is reported by the next read, once its last frame has been seen."""
        try:
            self._socket.sendall(message)
        except TimeoutError as error:
            raise KiangError(f"{self.name} has stopped reading commands; restart it") from error
        except OSError:
            pass

    def receive(self, seconds: float) -> Message | None:
        """The next message, or None if none comes in time."""
        deadline = time.monotonic() + seconds
        while (message := self._next(deadline)) and self._is_of_old_size(message):
            pass
        return message

    def close(self) -> None:
        self._socket.close()

    def _is_of_old_size(self, message: Message) -> bool:
        if self._awaited_shape is None or message["msg_type"] != "telemetry":
            return False
        now = time.monotonic()
        self._resize_by = min(self._resize_by, now + min(_RESIZE_SECONDS, self._settings.silence_seconds / 2))
        if now > self._resize_by or picture(message.get("image")).shape[:2] == self._awaited_shape:
            self._awaited_shape = None
        return self._awaited_shape is not None

    def _next(self, deadline: float) -> Message | None:
        while not self._unread:
            if not select.select([self._socket], [], [], max(deadline - time.monotonic(), 0))[0]:
                return None
            self._read()
            if not self._unread and time.monotonic() > deadline + _RETRY_SECONDS:
                return None
        return self._unread.popleft()

    def _connect(self, host: str, port: int, program: Program | None) -> socket.socket:
        patience = max(self._settings.wait_seconds, _LAUNCH_SECONDS if program else 0)
        deadline = time.monotonic() + patience
        while True:
            try:
                return socket.create_connection((host, port), max(deadline - time.monotonic(), _RETRY_SECONDS))
            except (OSError, UnicodeError) as error:
                if program:
                    program.check()
                if not isinstance(error, ConnectionRefusedError) or time.monotonic() > deadline:
                    raise KiangError(
                        f"cannot connect to {self.name} ({getattr(error, 'strerror', None) or error}); "
                        "start it first, or name its executable with --sim-path"
                    ) from error
            time.sleep(_RETRY_SECONDS)

    def _load(self, scene: str) -> None:
        self.send(to_simulator("get_scene_names"))
        answer = self._await(_SCENE_LIST_SECONDS, "scene_names", "car_loaded") or {}
        if answer.get("msg_type") == "car_loaded":  # somebody picked a scene in the menu
            return
        listed = answer.get("scene_names")
        names = {str(name).lower(): str(name) for name in listed} if isinstance(listed, list) else {}
        # A scene that is not listed may still load, so only the time-out can tell.
        self.send(to_simulator("load_scene", scene_name=names.get(scene.lower(), scene)))
        patience = max(self._settings.wait_seconds, _LISTED_SCENE_SECONDS if scene.lower() in names else 0)
        if not self._await(patience, "car_loaded"):
            choice = f"; it offers {', '.join(names.values()):.500}" if names else ""
            raise KiangError(f"{self.name} did not load the scene {scene} in {patience:g} s{choice}")

    def _await(self, seconds: float, *kinds: str) -> Message | None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if (message := self.receive(left)) and message["msg_type"] in kinds:
                return message
        return None

    def _read(self) -> None:
        try:
            received = self._socket.recv(1 << 18)
        except OSError as error:
            raise self._lost() from error
        if not received:
            raise self._lost()
        self._tail += received
        if b"\n" in received:
            *lines, self._tail = self._tail.split(b"\n")
            messages = (from_simulator(bytes(line)) for line in lines if line.strip())
            self._unread.extend(message for message in messages if "msg_type" in message)
        if len(self._tail) > MAX_MESSAGE_BYTES:
            raise Oversize

    def _lost(self) -> Disconnected:
        return Disconnected(f"{self.name} closed the connection; start it again")
