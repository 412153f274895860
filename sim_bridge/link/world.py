"""A car on the network as a world."""

from dataclasses import replace

import numpy as np
from pydantic import TypeAdapter, ValidationError

from sim_bridge.link.connection import Connection
from vehicle.errors import KiangError
from vehicle.world import Observation, World, WorldInfo

ONLY_FOR_LEARNING = (
    "no frame or command crosses link://, so only `kiang train sac` can use it; "
    "to drive a pilot on the car, run `kiang deploy USER@HOST --pilot P` and open the phone page"
)


class LinkedCar(World):
    """It drives itself, so that no delay on the network reaches the steering. `LinkStreams` learns from it."""

    def __init__(self, name: str) -> None:
        self.connection, (header, _) = Connection.find(name)
        try:
            self.info = replace(TypeAdapter(WorldInfo).validate_python(header.get("world")), name=name, waits=False)
        except ValidationError:
            self.close()
            raise KiangError(f"the car at {name} runs another release of Kiang; deploy this one to it") from None

    def observe(self) -> Observation:
        raise KiangError(ONLY_FOR_LEARNING)

    def act(self, commands: np.ndarray) -> None:
        raise KiangError(ONLY_FOR_LEARNING)

    def close(self) -> None:
        self.connection.close()
