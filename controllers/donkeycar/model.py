"""A Donkeycar linear or categorical model as a pilot. LiteRT runs it, so it needs no TensorFlow."""

from typing import Self

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from controllers.donkeycar.setup import DonkeySetup
from vehicle.bundle import Bundle
from vehicle.errors import KiangError
from vehicle.pilot import Percept, StoredPilot
from vehicle.view import View
from vehicle.world import Observation, WorldInfo

_LINEAR, _CATEGORICAL = ("n_outputs0", "n_outputs1"), ("angle_out", "throttle_out")
_OTHER_TYPES = {  # each known by an input or an output that only it has
    "mem_in": "memory",
    "imu_in": "imu",
    "xbehavior_in": "behavior",
    "zloc": "localizer",
    "model_outputs": "rnn",
    "outputs": "3d",
    "img_out": "latent",
}


class Network:
    """The network in a .tflite file: one picture in, steering and throttle out."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        try:
            interpreter = Interpreter(model_content=model, num_threads=1)
            signature = interpreter.get_signature_list().get("serving_default")
            self._outputs = _outputs(signature)
            self._run = interpreter.get_signature_runner("serving_default")
            entry = self._run.get_input_details()["img_in"]
        except (ValueError, RuntimeError) as error:
            raise KiangError(f"it is damaged, or is not a TensorFlow Lite model ({error}); copy it again") from error
        if entry["dtype"] != np.float32:
            raise KiangError("it is quantised for a Coral accelerator; use the plain .tflite that `donkey train` wrote")
        self.input_shape = tuple(entry["shape"][1:].tolist())

    def __call__(self, picture: np.ndarray, throttle_range: float) -> tuple[float, float]:
        outputs = self._run(img_in=picture[None] / np.float32(255))
        steering, throttle = (outputs[name][0] for name in self._outputs)
        if self._outputs == _LINEAR:
            return steering[0], throttle[0]
        return 2 * steering.argmax() / (len(steering) - 1) - 1, throttle_range * throttle.argmax() / len(throttle)


def _outputs(signature: dict[str, list[str]] | None) -> tuple[str, ...]:
    if signature is None:
        raise KiangError("it does not name its inputs and outputs; convert its .h5 again with Donkeycar 5")
    inputs, outputs = signature["inputs"], tuple(sorted(signature["outputs"]))
    if inputs == ["img_in"] and outputs in (_LINEAR, _CATEGORICAL):
        return outputs
    found = [_OTHER_TYPES[name] for name in (*inputs, *outputs) if name in _OTHER_TYPES]
    found += ["inferred"] * (outputs == _LINEAR[:1])
    what = f"a Donkeycar model of the type '{found[0]}'" if found else f"a model that gives {', '.join(outputs)}"
    raise KiangError(f"it is {what}, and Kiang runs only Donkeycar's linear and categorical types")


class DonkeyModel(StoredPilot):
    kind = "donkeycar"

    def __init__(self, network: Network, setup: DonkeySetup) -> None:
        self._network, self._setup = network, setup
        try:
            given = setup.transform(np.zeros((setup.IMAGE_H, setup.IMAGE_W, 3), np.uint8)).shape
        except cv2.error as error:
            names = ", ".join(setup.TRANSFORMATIONS + setup.POST_TRANSFORMATIONS)
            raise KiangError(f"the transformations {names} fail, as in Donkeycar; check their settings") from error
        if given != network.input_shape:
            raise KiangError(
                f"it takes pictures of {network.input_shape}, but IMAGE_H, IMAGE_W, IMAGE_DEPTH and the "
                f"transformations make {given}; use the myconfig.py that it was trained with"
            )
        self.view: View = View.whole(setup.IMAGE_W, setup.IMAGE_H).model_copy(update={"sensor_crop": "centre"})
        self.start(WorldInfo("unknown"))

    @classmethod
    def unpack(cls, bundle: Bundle) -> Self:
        setup = DonkeySetup.parse(bundle.manifest.get("setup"), "setup")
        return cls(Network(bundle.graphs.get("model.tflite", b"")), setup)

    def pack(self) -> Bundle:
        return Bundle("pilot", {"setup": self._setup.model_dump()}, {"model.tflite": self._network.model})

    def start(self, world: WorldInfo) -> None:
        self._world = world

    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        setup, frames = self._setup, self._world.fitted(observation.need("frame"), self.view)
        commands = [
            self._network(setup.transform(frame), setup.MODEL_CATEGORICAL_MAX_THROTTLE_RANGE) for frame in frames
        ]
        return (np.array(commands) * (1, setup.AI_THROTTLE_MULT)).clip(-1, 1).astype(np.float32)
