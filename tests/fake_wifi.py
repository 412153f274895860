"""A TCP relay on loopback that delays what it carries, and holds it all up during a drop-out, as Wi-Fi does."""

import select
import socket
import threading
import time
from collections import deque
from contextlib import suppress


class FakeWifi:
    """Connect to `port` to reach `target_port`. `delay` is each way, in seconds on `clock`."""

    def __init__(self, target_port, delay=0.0, clock=time.monotonic):
        self.target_port, self._delay, self._clock = target_port, delay, clock
        self.down = False
        self.carried = 0
        """Bytes, both ways."""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._peers, self._in_flight = {}, deque()
        self._closing = False
        self._thread = threading.Thread(target=self._relay, daemon=True)
        self._thread.start()

    def close(self):
        self._closing = True
        self._thread.join()
        for end in (self._listener, *self._peers):
            end.close()

    def _relay(self):
        while not self._closing:
            for ready in select.select([self._listener, *self._peers], [], [], 0.01)[0]:
                with suppress(OSError):
                    if ready is self._listener:
                        self._join(self._listener.accept()[0])
                    else:
                        self._take(ready)
            while self._in_flight and self._in_flight[0][0] <= self._clock() + 1e-6 and not self.down:
                _, end, data = self._in_flight.popleft()
                self.carried += len(data)
                with suppress(OSError):
                    end.sendall(data) if data else end.shutdown(socket.SHUT_WR)

    def _join(self, client):
        try:
            server = socket.create_connection(("127.0.0.1", self.target_port))
        except OSError:
            client.close()
        else:
            self._peers |= {client: server, server: client}
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _take(self, end):
        data = b""
        with suppress(OSError):
            data = end.recv(2**20)
        self._in_flight.append((self._clock() + self._delay, self._peers[end], data))
        if not data:
            del self._peers[end]
