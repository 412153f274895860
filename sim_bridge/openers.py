"""Opens each of Kiang's own worlds from a name and a request. A world is imported only when it is opened."""

from typing import Any

from vehicle.activity import doing
from vehicle.car import Car
from vehicle.config import load_config
from vehicle.errors import KiangError
from vehicle.world import World
from vehicle.world_request import WorldRequest


@doing("Loading the simulator")
def simulator(name: str, request: WorldRequest) -> World:
    from sim_bridge.builtin.simulator import Simulator

    return Simulator(**simulator_options(name, request))


def simulator_options(name: str, request: WorldRequest) -> dict[str, Any]:
    from sim_bridge.builtin.conditions import CONDITIONS

    conditions = name.partition(":")[0].lower()
    usual = CONDITIONS[conditions]
    request = request.measured_over(usual.car, (request.view and request.view.camera) or usual.camera)
    as_asked = ("cars", "seed", "purpose", "rehearse", "view", "frames", "car", "camera")
    return {option: getattr(request, option) for option in as_asked} | {
        "track": name.partition(":")[2] or "loops",
        "conditions": conditions,
        "rays": request.rays and request.view is None,
    }


def physical_car(name: str, request: WorldRequest) -> World:
    from parts.physical_car import PhysicalCar

    return PhysicalCar(request.config or load_config(), request.view or request.pilot_view)


def replay(name: str, request: WorldRequest) -> World:
    from parts.recordings.reader import open_recording
    from parts.recordings.replay import Replay

    return Replay(open_recording(name.partition(":")[2]))


def donkey(name: str, request: WorldRequest) -> World:
    from sim_bridge.donkey.settings import DonkeySettings
    from sim_bridge.donkey.world import DonkeyWorld

    settings = DonkeySettings().overridden(request.sim_set, "--sim-set")
    request = request.measured_over(Car(), None)
    return DonkeyWorld(
        name, settings, max_cte=request.max_cte, sim_path=request.sim_path, car=request.car, camera=request.camera
    )


def udacity(name: str, request: WorldRequest) -> World:
    from sim_bridge.udacity.world import UdacitySettings, UdacityWorld

    settings = UdacitySettings().overridden(request.sim_set, "--sim-set")
    return UdacityWorld(name, settings, max_cte=request.max_cte, sim_path=request.sim_path)


def linked_car(name: str, request: WorldRequest) -> World:
    from sim_bridge.link.world import ONLY_FOR_LEARNING, LinkedCar

    if request.purpose != "practise":
        raise KiangError(ONLY_FOR_LEARNING)
    return LinkedCar(name)


def car_racing(name: str, request: WorldRequest) -> World:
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
