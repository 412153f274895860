"""Importing this registers Kiang's Gymnasium environments."""

from typing import Any

import gymnasium

from kiang.pilots import SHIPPED_ENCODER
from kiang.worlds import WorldRequest, open_world, world_kind
from sim_bridge.environments import WorldVectorEnv
from vehicle.errors import KiangError


def outside(world: str, max_cte: float | None = None, **options: Any) -> WorldVectorEnv:
    """A vector environment of outside simulators, such as `donkey://127.0.0.1:9091,9093/warehouse`."""
    if world_kind(world).physical:
        raise KiangError("the physical car is driven only by `kiang drive`, under its safety rules")
    return WorldVectorEnv(lambda view: open_world(world, WorldRequest(view=view, max_cte=max_cte)), **options)


for _name, _options in {
    "Kiang-v0": {"observe": "pixels"},
    "KiangState-v0": {"observe": "state"},
    "KiangLatent-v0": {"observe": "latent", "encoder": str(SHIPPED_ENCODER)},
}.items():
    gymnasium.register(
        _name,
        entry_point="sim_bridge.environments:KiangEnv",
        vector_entry_point="sim_bridge.environments:KiangVectorEnv",
        kwargs=_options,
    )
