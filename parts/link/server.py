"""The socket on which the car answers laptops. It lets in only those whose keys it trusts."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import zmq
from zmq.utils import z85

from parts.link.keys import Keys
from parts.link.protocol import MAX_REQUEST_BYTES
from parts.link.turnstile import LOOPBACK, Turnstile
from vehicle.errors import KiangError

_POLL_MS = 50
_LINGER_MS = 200


class LinkServer:
    """A threaded part. `answer` turns a request's frames into the reply, on this part's thread."""

    def __init__(self, key_file: Path, host: str, port: int, answer: Callable[[list[bytes]], bytes]) -> None:
        self._key_file, self._answer = key_file, answer
        self._closing, self._serving = threading.Event(), threading.Lock()
        secret = Keys.load(key_file).secret
        self._context = zmq.Context()
        self._gate = self._context.socket(zmq.REP)
        self._gate.bind("inproc://zeromq.zap.01")  # ZeroMQ asks here about each client, and admits all if nobody is
        socket = self._socket = self._context.socket(zmq.REP)
        socket.curve_server, socket.curve_secretkey = True, secret.encode()
        socket.maxmsgsize, socket.rcvhwm, socket.sndhwm = MAX_REQUEST_BYTES, 2, 2
        try:
            self._turnstile = Turnstile(host, port, socket.bind_to_random_port(f"tcp://{LOOPBACK}"))
        except OSError as error:
            self._context.destroy(0)
            raise KiangError(f"link:// cannot listen on {host}:{port}: {error.strerror}; change link.listen") from error
        self.port = self._turnstile.port

    def update(self) -> None:
        with self._serving:
            while not self._closing.is_set():
                ready = zmq.select([self._gate, self._socket], [], [], _POLL_MS / 1000)[0]
                if self._gate in ready:
                    self._judge_client()
                if self._socket in ready:
                    with suppress(zmq.Again):  # the socket drops what is no request
                        frames = self._socket.recv_multipart(zmq.DONTWAIT, copy=False)
                        self._turnstile.renew(frames[0].get(zmq.SRCFD))
                        self._socket.send(self._answer([frame.bytes for frame in frames]))

    def run_threaded(self) -> None:
        pass

    def shutdown(self) -> None:
        self._closing.set()
        with self._serving:
            self._socket.close(_LINGER_MS)
            self._context.destroy(0)
            self._turnstile.close()

    def _judge_client(self) -> None:
        """By the file as it is now, so that a key is added or withdrawn with no restart."""
        version, number, *_, key = self._gate.recv_multipart()
        trusted = False
        with suppress(KiangError, OSError):
            trusted = z85.encode(key).decode() in Keys.load(self._key_file).trusted
        self._gate.send_multipart([version, number, b"200" if trusted else b"400", b"", b"", b""])
