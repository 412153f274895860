"""Importing this registers Kiang's Gymnasium environments."""

import gymnasium

from kiang.pilots import SHIPPED_ENCODER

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
