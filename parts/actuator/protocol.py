"""What the loop and the actuator process say to each other. All times are on `time.monotonic`."""

import json
from types import SimpleNamespace
from typing import TYPE_CHECKING, NamedTuple, cast

if TYPE_CHECKING:
    from vehicle.config import CarConfig

MAX_COMMAND_AGE = 0.16
"""Seconds. Enough for two frames at 20 fps and a pilot on a Pi, and leaves time to be at neutral within 0.2 s."""
HEARTBEAT = 0.025
"""The longest that the process goes without reporting."""


class Request(NamedTuple):
    number: int
    kind: str
    """arm, disarm, limits (cap, trim), command (steering, throttle, reverse) or counts (steering, throttle)."""
    issued_at: float
    values: tuple[float, ...] = ()


class Status(NamedTuple):
    """Sent after every write, and as a heartbeat."""

    number: int = 0
    """The latest request that has been dealt with."""
    armed: bool = False
    steering: float = 0.0
    throttle: float = 0.0
    stop_reason: str | None = None
    trouble: str | None = None
    ended: bool = False


def pack_config(config: "CarConfig") -> str:
    return config.model_dump_json(include={"drive_train", "steering", "throttle"})


def unpack_config(packed: str) -> "CarConfig":
    """The same settings, already checked, as bare attributes: pydantic would double the process's size."""
    return cast("CarConfig", SimpleNamespace(**{k: SimpleNamespace(**v) for k, v in json.loads(packed).items()}))
