"""The one place where controllers, worlds and parts are registered. docs/extending.md adds one of each.

Each is named as MODULE:NAME and imported only when it is used, so `kiang --help` can list them all at once.
"""

from pathlib import Path
from typing import NamedTuple


class WorldKind(NamedTuple):
    pattern: str
    """The names that it answers to, as a regular expression. Case is ignored."""
    opener: str
    """A `World` class, or a function that returns a world. It is given the name and a `WorldRequest`."""
    physical: bool = False
    """A real car moves, so nothing may drive it but the vehicle loop."""
    built_in: bool = False
    """It opens the built-in simulator."""
    outside: bool = False
    """Another program, of which there is only one. It takes --sim-path and --sim-set."""
    hobby_car: bool = False
    """It simulates the car that car.toml measures."""


CONTROLLERS = {
    "pid": "controllers.tracking.pid:PidPilot",
    "mpc": "controllers.tracking.mpc:MpcPilot",
}
"""Each is a `TrackingPilot`, under its `kind`."""

WORLDS = {
    "car": WorldKind("car", "sim_bridge.openers:physical_car", physical=True),
    "sim": WorldKind("sim(:.+)?", "sim_bridge.openers:simulator", built_in=True, hobby_car=True),
    "wild": WorldKind("wild(:.+)?", "sim_bridge.openers:simulator", built_in=True, hobby_car=True),
    "replay:REC": WorldKind("replay:.+", "sim_bridge.openers:replay"),
    "donkey://HOST:PORT/SCENE": WorldKind("donkey[-:].*", "sim_bridge.openers:donkey", outside=True, hobby_car=True),
    "udacity://HOST:PORT": WorldKind("udacity(://.*)?", "sim_bridge.openers:udacity", outside=True),
    "link://HOST": WorldKind("link:.*", "sim_bridge.openers:linked_car", physical=True),
    "carracing": WorldKind("carracing(-v3)?(:discrete|:continuous)?", "sim_bridge.openers:car_racing"),
}
"""By the name as help and errors show it."""

PARTS = [
    "parts.pilot_watch:PilotWatch",
]
"""In every vehicle loop, once the wheels have their command. Each is built from the drive's `Controls`."""

SHIPPED = Path(__file__).parent / "shipped"


def shipped_pilots() -> dict[str, Path]:
    """The file of each, by name. A controller needs none: without one, it has its default gains."""
    names = {*CONTROLLERS, *(path.stem for path in SHIPPED.glob("*.pilot"))}
    return {name: SHIPPED / f"{name}.pilot" for name in sorted(names)}
