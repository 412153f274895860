"""Arrays under a JSON header, with no pickles, and a pair of streams that carries them between two programs."""

import io
import json
import queue
import struct
import threading
from contextlib import suppress
from typing import IO, Any, NamedTuple, Protocol, Self

import numpy as np

State = dict[str, np.ndarray]

_LENGTH = struct.Struct("<Q")


class Message(NamedTuple):
    header: dict[str, Any]
    arrays: State

    def write(self, file: IO[bytes]) -> None:
        members: dict[str, Any] = {"header": np.array(json.dumps(self.header)), **self.arrays}
        np.savez(file, **members)

    @classmethod
    def read(cls, file: IO[bytes]) -> Self:
        with np.load(file) as archive:
            arrays = dict(archive)
        return cls(json.loads(str(arrays.pop("header"))), arrays)

    def packed(self) -> bytes:
        self.write(file := io.BytesIO())
        return file.getvalue()

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        return cls.read(io.BytesIO(packed))


class Streams(Protocol):
    """One end of the connection between a pilot that explores and its learner. Messages arrive whole and in order."""

    def send(self, message: Message) -> None:
        """Never waits."""

    def receive(self, seconds: float) -> Message | None:
        """The next message, or None if none comes in `seconds`. Raises EOFError once the other end has gone."""


class PipeStreams:
    """Over two pipes. Its threads only move bytes, so they never keep another thread waiting."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._received: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._unsent: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._keep_writing, args=(outgoing,), daemon=True)
        self._writer.start()
        threading.Thread(target=self._keep_reading, args=(incoming,), daemon=True).start()

    def send(self, message: Message) -> None:
        self._unsent.put(message.packed())

    def receive(self, seconds: float) -> Message | None:
        try:
            packed = self._received.get(timeout=seconds)
        except queue.Empty:
            return None
        if packed is None:
            self._received.put(None)
            raise EOFError
        return Message.unpacked(packed)

    def close(self) -> None:
        """Wait for what has been sent to leave."""
        self._unsent.put(None)
        self._writer.join()

    def _keep_writing(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:  # if the other end has gone, `receive` says so
            for packed in iter(self._unsent.get, None):
                pipe.write(_LENGTH.pack(len(packed)) + packed)
                pipe.flush()

    def _keep_reading(self, pipe: IO[bytes]) -> None:
        with suppress(OSError, struct.error), pipe:
            while True:
                (length,) = _LENGTH.unpack(pipe.read(_LENGTH.size))
                if len(packed := pipe.read(length)) < length:
                    break
                self._received.put(packed)
        self._received.put(None)
