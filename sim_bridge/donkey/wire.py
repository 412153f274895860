"""The Donkey simulator's messages, and the names of its scenes."""

import json
import re
from typing import Any

from sim_bridge.outside import Garbage

PORT = 9091
RATE_HZ = 20.0
RAW_PER_METRE = 8.0
"""`cte` and camera offsets are in Unity's own unit. Positions and speeds are an eighth of that."""

ENDLESS_SCENE, DEFAULT_SCENE = "generated_road", "generated_track"
SCENE_OF_GYM_ID = {  # in the simulator's order, because gym-donkeycar 1.0 chooses by index
    "donkey-generated-roads-v0": ENDLESS_SCENE,
    "donkey-warehouse-v0": "warehouse",
    "donkey-avc-sparkfun-v0": "sparkfun_avc",
    "donkey-generated-track-v0": DEFAULT_SCENE,
    "donkey-roboracingleague-track-v0": "roboracingleague_1",
    "donkey-waveshare-v0": "waveshare",
    "donkey-minimonaco-track-v0": "mini_monaco",
    "donkey-warren-track-v0": "warren",
    "donkey-circuit-launch-track-v0": "circuit_launch",
    "donkey-mountain-track-v0": "mountain_track",
    "donkey-thunderhill-track-v0": "thunderhill",
}

Message = dict[str, Any]

_STRING_OR_DECIMAL_COMMA = re.compile(rb'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)|(?<=\d),(?=\d)')


def to_simulator(kind: str, **fields: str | float) -> bytes:
    """The simulator silently drops a message that has a bare number, or anything after its closing brace."""
    texts = {name: f"{value:.6f}" if isinstance(value, float) else str(value) for name, value in fields.items()}
    return json.dumps({"msg_type": kind, **texts}, separators=(",", ":"), ensure_ascii=False).encode()


def to_client(kind: str, **fields: Any) -> bytes:
    return json.dumps({"msg_type": kind, **fields}, separators=(",", ":")).encode() + b"\n"


def from_simulator(line: bytes) -> Message:
    """Numbers follow the simulator's locale: outside a string, a comma between digits is a decimal point."""
    try:
        try:
            message = json.loads(line)
        except ValueError:
            message = json.loads(_STRING_OR_DECIMAL_COMMA.sub(lambda found: found[1] or b".", line))
    except (ValueError, RecursionError):
        raise Garbage("something that is not JSON", line[:80]) from None
    if not isinstance(message, dict):
        raise Garbage("something that is not a message", line[:80])
    return message
