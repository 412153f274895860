"""The laptop's end of link://, with made-up weights in place of a learner."""

import secrets
from itertools import pairwise

import numpy as np

from controllers.learning.plain_actor import flattened
from controllers.policy_shape import PolicyShape
from kiang import load_pilot
from parts.link.protocol import Request, Terms, fingerprint
from sim_bridge.link.world import LinkedCar
from tests.training import wait_until

ENCODER = load_pilot("pretrained").encoder
SHAPE = PolicyShape(hidden=(8,))


def steady_weights(steering=0.0, throttle=0.0, log_std=-1.0):
    """For an actor of `SHAPE` that gives these, before tanh, whatever it sees."""
    weights = {}
    for number, (before, after) in enumerate(pairwise([SHAPE.input_size(ENCODER), *SHAPE.hidden, 4])):
        weights |= {f"{number}.weight": np.zeros((after, before)), f"{number}.bias": np.zeros(after)}
    return weights | {"1.bias": np.array([steering, throttle, log_std, log_std])}


class FakeLaptop:
    def __init__(self, port, **terms):
        self.car = LinkedCar(f"link://127.0.0.1:{port}")
        encoder = fingerprint(ENCODER)
        usual = {"run": "0" * 16, "encoder": encoder, "policy": SHAPE, "noise_seconds": 0, "mirror": False, "seed": 0}
        self.terms = Terms(session=secrets.token_hex(8), **usual | terms)
        self.received, self._serial = 0, 0

    def ask(self, weights=None, stage="learning"):
        """The car's reply. Any moments in it count as received."""
        self._serial += weights is not None
        flat = flattened(weights) if isinstance(weights, dict) else weights or b""
        request = Request(terms=self.terms, received=self.received, weights=self._serial * bool(flat), stage=stage)
        reply = self.send(request, flat)
        self.received += len(reply.arrays.get("time", ()))
        return reply

    def send(self, request, flat=b""):
        connection = self.car.connection

        def reply():
            if not connection.asking:
                connection.ask(request, flat)
            return connection.reply(1)

        return wait_until(reply)

    def close(self):
        self.car.close()
