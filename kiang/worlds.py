"""Opens the world that a name such as `sim:oval` stands for."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kiang.console import say
from vehicle.camera import Camera
from vehicle.car import Car
from vehicle.config import DEFAULT_PATH, CarConfig, load_config
from vehicle.errors import KiangError
from vehicle.settings import nearest
from vehicle.view import View
from vehicle.world import Purpose, World

if TYPE_CHECKING:
    from sim_bridge.builtin.shared_track import SharedTrack


@dataclass(frozen=True)
class WorldRequest:
    """What the caller would like. Each world honours what it can, and says what it did in its `info`."""

    cars: int = 1
    seed: int = 0
    purpose: Purpose = "drive"
    rehearse: bool = False
    """Mix random tracks in with a given one, so that a pilot does not forget them."""
    view: View | None = None
    """Frames will be fitted to this, so a world that can draw it directly may."""
    frames: bool = True
    """False if nothing will look at the camera, so that a simulator need not draw it."""
    rays: bool = True
    """False if nothing will use range rays. A request for a `view` gets none either."""
    frame_skip: int = 1
    """A game that is slow to draw may hold each command for this many frames."""
    pilot_view: View | None = None
    """Frames stay whole pictures, but a camera that has a choice shows the same part of its sensor as this."""
    car: Car | None = None
    camera: Camera | None = None
    config: CarConfig | None = None
    """The car's settings. What they measure overrides the nominal car and camera of a simulator of hobby cars.

    Without them, only the physical car reads ./car.toml.
    """
    config_path: Path = DEFAULT_PATH
    """Where they came from."""
    max_cte: float | None = None
    """Metres from the centre line at which a car in an outside simulator has left the track."""
    sim_path: Path | None = None
    """An outside simulator to start, rather than use one that is running."""
    sim_set: tuple[str, ...] = ()
    """NAME=VALUE changes to an outside simulator's settings."""


def measured_request(request: WorldRequest, car: Car, camera: Camera | None) -> WorldRequest:
    """With car.toml's measurements over a simulator's nominal `car` and `camera`, unless it asks for its own."""
    config = request.config
    if not (config and config.measured):
        return request
    _say_once(f"Simulating the car in {request.config_path}: {', '.join(sorted(config.measured))}")
    lens = config.camera_over(camera) if config.lens.model_fields_set else None
    return replace(request, car=request.car or config.car_over(car), camera=request.camera or lens)


_say_once = functools.cache(say)


def _simulator(name: str, request: WorldRequest) -> World:
    from sim_bridge.builtin.simulator import Simulator

    return Simulator(**_simulator_options(name, request))


def _simulator_options(name: str, request: WorldRequest) -> dict[str, Any]:
    from sim_bridge.builtin.conditions import CONDITIONS

    conditions = name.partition(":")[0].lower()
    usual = CONDITIONS[conditions]
    request = measured_request(request, usual.car, (request.view and request.view.camera) or usual.camera)
    as_asked = ("cars", "seed", "purpose", "rehearse", "view", "frames", "car", "camera")
    return {option: getattr(request, option) for option in as_asked} | {
        "track": name.partition(":")[2] or "loops",
        "conditions": conditions,
        "rays": request.rays and request.view is None,
    }


def _physical_car(name: str, request: WorldRequest) -> World:
    from parts.physical_car import PhysicalCar

    return PhysicalCar(request.config or load_config(), request.view or request.pilot_view)


def _replay(name: str, request: WorldRequest) -> World:
    from parts.recordings.reader import open_recording
    from parts.recordings.replay import Replay

    return Replay(open_recording(name.partition(":")[2]))


def _donkey(name: str, request: WorldRequest) -> World:
    from sim_bridge.donkey.settings import DonkeySettings
    from sim_bridge.donkey.world import DonkeyWorld

    settings = DonkeySettings().overridden(request.sim_set, "--sim-set")
    request = measured_request(request, Car(), None)
    return DonkeyWorld(
        name, settings, max_cte=request.max_cte, sim_path=request.sim_path, car=request.car, camera=request.camera
    )


def _udacity(name: str, request: WorldRequest) -> World:
    from sim_bridge.udacity.world import UdacitySettings, UdacityWorld

    settings = UdacitySettings().overridden(request.sim_set, "--sim-set")
    return UdacityWorld(name, settings, max_cte=request.max_cte, sim_path=request.sim_path)


def _linked_car(name: str, request: WorldRequest) -> World:
    from sim_bridge.link.world import ONLY_FOR_LEARNING, LinkedCar

    if request.purpose != "practise":
        raise KiangError(ONLY_FOR_LEARNING)
    return LinkedCar(name)


def _car_racing(name: str, request: WorldRequest) -> World:
    from sim_bridge.carracing import CarRacing

    discrete = name.lower().endswith(":discrete")
    return CarRacing(
        discrete=discrete,
        cars=request.cars,
        seed=request.seed,
        purpose=request.purpose,
        max_cte=request.max_cte,
        frame_skip=request.frame_skip,
    )


# How a user writes the name: (the pattern that it matches, what opens it).
WORLDS: dict[str, tuple[str, Callable[[str, WorldRequest], World]]] = {
    "car": ("car", _physical_car),
    "sim": (r"sim(:.+)?", _simulator),
    "wild": (r"wild(:.+)?", _simulator),
    "replay:REC": (r"replay:.+", _replay),
    "donkey://HOST:PORT/SCENE": (r"donkey(://|-|:).*", _donkey),
    "udacity://HOST:PORT": (r"udacity(://.*)?", _udacity),
    "link://HOST": (r"link:.*", _linked_car),
    "carracing": (r"carracing(-v3)?(:discrete|:continuous)?", _car_racing),
}


def is_built_in(name: str) -> bool:
    return any(
        re.fullmatch(pattern, name, re.IGNORECASE) for pattern, opener in WORLDS.values() if opener is _simulator
    )


def open_shared_track(name: str, request: WorldRequest, traffic: int | None, rate_hz: float) -> "SharedTrack":
    """A built-in world in which all the cars are on one track."""
    from sim_bridge.builtin.shared_track import SharedTrack

    if not is_built_in(name):
        raise KiangError(f"races are held in the built-in simulator, such as sim:oval or wild, and not in {name}")
    world = SharedTrack(**_simulator_options(name, request), traffic=traffic, rate_hz=rate_hz)
    if request.config:
        world.info = replace(world.info, measured=request.config.measured)
    return world


def open_world(name: str, request: WorldRequest | None = None) -> World:
    request = request or WorldRequest()
    for pattern, opener in WORLDS.values():
        if re.fullmatch(pattern, name, re.IGNORECASE):
            if (request.sim_path or request.sim_set) and opener not in (_donkey, _udacity):
                raise KiangError(f"--sim-path and --sim-set are for donkey:// and udacity:// worlds, not {name}")
            world = opener(name, request)
            if request.config and opener in (_simulator, _donkey):
                world.info = replace(world.info, measured=request.config.measured)
            return world
    raise KiangError(f"there is no world called {name}; {nearest(name, WORLDS)}")
