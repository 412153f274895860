"""Rations what the network may send to the link's socket.

ZeroMQ limits the size of a frame, but not how many frames a message has, and it holds them all in memory until the last
has come. So it listens on loopback only, and each connection is carried to it from here.
"""

import select
import socket
import threading
import time
from contextlib import suppress

from parts.link.protocol import MAX_REQUEST_BYTES

LOOPBACK = "127.0.0.1"
MOST_CONNECTIONS = 16
_BYTES_PER_SECOND = 20e6
_CHUNK_BYTES = 2**16
_IDLE_SECONDS = 30.0
_ACCEPT_SECONDS = 0.005
_FLUSH_SECONDS = 0.2


class Turnstile:
    """A connection is cut if it sends more than one request's worth before that has been read, or falls silent."""

    def __init__(self, host: str, port: int, inner_port: int) -> None:
        self._listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        self.port: int = self._listener.getsockname()[1]
        self._inner_port = inner_port
        self._unread: dict[int, int] = {}
        """The bytes that each connection has sent since its last request, by its port on loopback."""
        self._carriers: list[threading.Thread] = []
        threading.Thread(target=self._admit, name="turnstile", daemon=True).start()

    def renew(self, descriptor: int) -> None:
        """A whole request has been read from ZeroMQ's end of a connection."""
        with suppress(OSError), socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as end:
            if end.getsockname() == (LOOPBACK, self._inner_port) and (port := end.getpeername()[1]) in self._unread:
                self._unread[port] = 0

    def close(self) -> None:
        """After ZeroMQ's socket has closed. Its last reply still goes out."""
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        give_up = time.monotonic() + _FLUSH_SECONDS
        for carrier in self._carriers:
            carrier.join(give_up - time.monotonic())

    def _admit(self) -> None:
        while self._listener.fileno() >= 0:
            with suppress(OSError):
                outer, _ = self._listener.accept()
                self._carriers = [carrier for carrier in self._carriers if carrier.is_alive()]
                if len(self._carriers) < MOST_CONNECTIONS:
                    (carrier := threading.Thread(target=self._carry, args=(outer,), daemon=True)).start()
                    self._carriers.append(carrier)
                else:
                    outer.close()
            time.sleep(_ACCEPT_SECONDS)

    def _carry(self, outer: socket.socket) -> None:
        with suppress(OSError), outer, socket.create_connection((LOOPBACK, self._inner_port)) as inner:
            for end in (outer, inner):
                end.settimeout(_IDLE_SECONDS)
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._unread[port := inner.getsockname()[1]] = 0
            try:
                while self._pass_on(outer, inner, port):
                    pass
            finally:
                del self._unread[port]

    def _pass_on(self, outer: socket.socket, inner: socket.socket, port: int) -> bool:
        """Carry a chunk either way. False once the connection is to be cut."""
        ready = select.select([inner, outer], [], [], _IDLE_SECONDS)[0]
        if not ready or not (data := ready[0].recv(_CHUNK_BYTES)):
            return False
        if ready[0] is inner:
            outer.sendall(data)
            return True
        self._unread[port] += len(data)
        if self._unread[port] > MAX_REQUEST_BYTES:
            return False
        inner.sendall(data)
        time.sleep(max(len(data) / _BYTES_PER_SECOND, 0.001))
        return True
