"""What a laptop and a car say to each other.

The laptop asks and the car answers, one request at a time. Each request says all that the car needs to know, so any
may be lost or repeated. A request is two frames: a `Request` as JSON, and the actor's weights as bare floats, or
nothing. That is all that the car ever reads. An answer is a `Message`, with the moments that were asked for.
"""

import hashlib
from typing import Annotated, Literal

from pydantic import Field

from controllers.policy_shape import PolicyShape
from srl.encoder import Encoder
from vehicle.settings import Settings

MAX_REQUEST_BYTES = 4 * 2**20
MAX_JSON_BYTES = 10_000

Token = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Count = Annotated[int, Field(ge=0, le=2**48)]
Stage = Literal["learning", "interrupted", "finished"]


class Terms(Settings):
    """What stays the same from a laptop's first request to its last."""

    session: Token
    run: Token
    """A run that is resumed keeps it."""
    encoder: Token
    """The fingerprint of one that the car already has."""
    policy: PolicyShape
    noise_seconds: float = Field(ge=0)
    mirror: bool
    seed: Count


class Request(Settings):
    version: Literal[1] = 1
    terms: Terms | None = None
    """Without them, it asks only what kind of car this is."""
    received: Count = 0
    """How many of the run's moments the laptop has."""
    weights: Count = 0
    """The serial number of the weights that come with it."""
    stage: Stage = "learning"


def fingerprint(encoder: Encoder) -> str:
    return hashlib.sha256(encoder.graph.model).hexdigest()[:16]
