"""Pilots for tests. Making one needs the [train] extra; the shipped encoder and running one do not."""

import functools


@functools.cache
def _untrained_pilot():
    from controllers.learning.apprentice import Apprentice
    from controllers.learning.recipe import Recipe
    from kiang.pilots import SHIPPED_ENCODER
    from srl.encoder import Encoder

    return Apprentice(Recipe().overridden(["policy.lookout=false"]), Encoder.load(SHIPPED_ENCODER), seed=0, made={}).pilot(0)


def untrained_pilot_file(path):
    """A real pilot file whose actor has random weights: about half throttle, whatever the picture."""
    _untrained_pilot().save(path)
    return path
