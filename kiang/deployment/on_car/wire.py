"""What passes over the ssh connection: lines of JSON, some followed by the bytes of a file."""

import json
from typing import IO, Any

GREETING = b"kiang installer\n"
"""The car's first words. Whatever its login scripts print before them is skipped."""
_CHUNK_BYTES = 2**18


def send(stream: IO[bytes], **message: Any) -> None:
    stream.write(json.dumps(message).encode() + b"\n")
    stream.flush()


def receive(stream: IO[bytes]) -> dict[str, Any]:
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return json.loads(line)


def copy(source: IO[bytes], target: IO[bytes], size: int, progress: Any = None) -> None:
    """Exactly `size` bytes. `progress` is a bar to update."""
    while size:
        if not (chunk := source.read(min(size, _CHUNK_BYTES))):
            raise EOFError
        target.write(chunk)
        size -= len(chunk)
        if progress is not None:
            progress.update(len(chunk))
    target.flush()
