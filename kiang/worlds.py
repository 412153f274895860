"""Opens the world that a name such as `sim:oval` stands for."""

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, TypeVar

from kiang.console import say
from kiang.registry import WORLDS, WorldKind
from sim_bridge.openers import simulator_options
from vehicle.errors import KiangError
from vehicle.settings import closest
from vehicle.world import World
from vehicle.world_request import WorldRequest

if TYPE_CHECKING:
    from sim_bridge.builtin.shared_track import SharedTrack

_World = TypeVar("_World", bound=World)
_say_once = functools.cache(say)


def world_kind(name: str) -> WorldKind:
    for kind in WORLDS.values():
        if re.fullmatch(kind.pattern, name, re.IGNORECASE):
            return kind
    raise KiangError(f"there is no world called {name}; {_nearest_world(name)}")


def _nearest_world(name: str) -> str:
    """Its kind may be misspelt, or be left off a track."""
    from sim_bridge.tracks.catalogue import track_path
    from sim_bridge.tracks.layouts import NAMED_LOOPS

    if name.lower() in NAMED_LOOPS or track_path(name).is_file():
        return f"did you mean sim:{name}?"
    kind, colon, rest = name.partition(":")
    close = closest(kind, (known.partition(":")[0] for known in WORLDS))
    if close is None:
        return f"choose from {', '.join(WORLDS)}"
    whole = f"{close}{colon}{rest}"
    fits = any(re.fullmatch(known.pattern, whole, re.IGNORECASE) for known in WORLDS.values())
    return f"did you mean {whole if fits else next(known for known in WORLDS if known.startswith(close))}?"


def is_built_in(name: str) -> bool:
    return world_kind(name).built_in


def open_world(name: str, request: WorldRequest | None = None) -> World:
    kind, request = world_kind(name), request or WorldRequest()
    if (request.sim_path or request.sim_set) and not kind.outside:
        raise KiangError(f"--sim-path and --sim-set are for donkey:// and udacity:// worlds, not {name}")
    opener = functools.partial(resolve_name(kind.opener), name, request)
    return _as_measured(opener, request) if kind.hobby_car else opener()


def open_shared_track(name: str, request: WorldRequest, traffic: int | None, rate_hz: float) -> "SharedTrack":
    """A built-in world in which all the cars are on one track."""
    from sim_bridge.builtin.shared_track import SharedTrack

    if not is_built_in(name):
        raise KiangError(f"races are held in the built-in simulator, such as sim:oval or wild, and not in {name}")
    options = simulator_options(name, request)
    return _as_measured(lambda: SharedTrack(**options, traffic=traffic, rate_hz=rate_hz), request)


def _as_measured(opener: Callable[[], _World], request: WorldRequest) -> _World:
    """Tells the user, and the world's pilots, which of the simulated car's settings come from car.toml."""
    measured = request.config.measured if request.config else frozenset()
    if measured:
        _say_once(f"Simulating the car in {request.config_path}: {', '.join(sorted(measured))}")
    world = opener()
    world.info = replace(world.info, measured=world.info.measured | measured)
    return world
