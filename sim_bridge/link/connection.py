"""Asking a car questions, over a network that comes and goes."""

import re
import time
from contextlib import ExitStack, suppress
from typing import Self

import zmq
from zmq.utils.monitor import recv_monitor_message

from controllers.learning.messages import Message
from parts.link.keys import Keys, laptop_keys
from parts.link.protocol import Request
from vehicle.driving_config import LINK_PORT
from vehicle.errors import KiangError

_FINDING_SECONDS = 10.0
_PATIENCE_SECONDS = 10.0
"""TCP rides out a drop-out by itself. After this long, the connection is taken for dead and made afresh."""
_RETRY_SECONDS = 0.05
_SURE_OF_REFUSAL = 5
_CUTS = zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
_MAX_REPLY_BYTES = 64 * 2**20
_PAIR = "run `kiang deploy USER@HOST`, or `kiang pair` for a car that you start by hand"


class Connection:
    """To the car with one key. One thread at a time may use it."""

    def __init__(self, endpoint: str, keys: Keys, car_key: str) -> None:
        self.refusals = 0
        """Handshakes that failed, as each does if the car has another key or does not trust ours."""
        self._endpoint, self._keys, self._car_key = endpoint, keys, car_key
        self._asked_at: float | None = None
        self._connect()

    @classmethod
    def find(cls, name: str) -> tuple[Self, Message]:
        """The car at link://HOST, and what it says it is. A car has many addresses, so each known key is tried."""
        endpoint = _endpoint(name)
        if not laptop_keys().exists() or not (keys := Keys.load(laptop_keys())).trusted:
            raise KiangError(f"this computer has no key for any car; {_PAIR}")
        with ExitStack() as others:
            connections = [cls(endpoint, keys, car_key) for car_key in keys.trusted]
            others.callback(lambda: [connection.close() for connection in connections])
            deadline = time.monotonic() + _FINDING_SECONDS
            while time.monotonic() < deadline:
                for connection in connections:
                    if not connection.asking:
                        connection.ask(Request())
                    if reply := connection.reply(0.02):
                        connections.remove(connection)
                        return connection, reply
                if all(connection.refusals >= _SURE_OF_REFUSAL for connection in connections):
                    raise KiangError(f"the car at {name} and this computer do not have each other's keys; {_PAIR}")
        raise KiangError(f"no car answers at {name}; check that it is on this network, and that `kiang drive` runs")

    @property
    def asking(self) -> bool:
        """Whether a reply may still come."""
        return self._asked_at is not None

    def ask(self, request: Request, weights: bytes = b"") -> None:
        with suppress(zmq.Again):  # after a refused handshake a send would wait for ever; `reply` connects afresh
            self._socket.send_multipart([request.model_dump_json().encode(), weights], zmq.DONTWAIT)
        self._asked_at = time.monotonic()

    def reply(self, seconds: float) -> Message | None:
        """None if it has not come in `seconds`, or never will."""
        assert self._asked_at is not None
        ready = zmq.select([self._socket, self._events], [], [], seconds)[0]
        if self._socket in ready:
            self._asked_at = None
            return Message.unpacked(self._socket.recv())
        if ready or time.monotonic() - self._asked_at > _PATIENCE_SECONDS:
            self.refusals += bool(ready) and recv_monitor_message(self._events)["event"] != zmq.EVENT_DISCONNECTED
            self.close()
            time.sleep(_RETRY_SECONDS)
            self._connect()
        return None

    def close(self) -> None:
        self._context.destroy(0)

    def _connect(self) -> None:
        self._context, self._asked_at = zmq.Context(), None
        socket = self._socket = self._context.socket(zmq.REQ)
        socket.curve_secretkey, socket.curve_publickey = self._keys.secret.encode(), self._keys.public.encode()
        socket.curve_serverkey = self._car_key.encode()
        socket.maxmsgsize, socket.connect_timeout, socket.ipv6 = _MAX_REPLY_BYTES, 2000, "[" in self._endpoint
        self._events = socket.get_monitor_socket(_CUTS)
        socket.connect(self._endpoint)


def _endpoint(name: str) -> str:
    found = re.fullmatch(r"(?ia)link://(?:[^@/]+@)?(\[[0-9a-f:]+\]|\w[\w.-]*)(?::(\d{1,5}))?/?", name)
    if not found or not 0 < int(found[2] or LINK_PORT) < 65536:
        raise KiangError(f"{name} is not a car's address; write it as link://HOST or link://HOST:PORT")
    return f"tcp://{found[1]}:{found[2] or LINK_PORT}"
