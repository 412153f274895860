"""An actor as an ONNX graph. PyTorch's own exporter takes seconds, as long as some whole training runs."""

import copy
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch import nn

from controllers.actions import ACTION_SIZE
from controllers.learning.networks import GREY_LEVELS_PER_UNIT, LOG_STD_RANGE, Actor, Contrast, Memory
from srl.export import checked, weights_of
from srl.graph import Graph

_OPSET, _IR_VERSION = 18, 9


def export_actor(actor: Actor) -> Graph:
    """Checked against PyTorch. Its weights keep their names, and `Graph.weights` can stand in for them."""
    graph, weights, shape = _Builder(), weights_of(actor), actor.shape
    value = "inputs"
    for number, layer in enumerate(actor.body):
        value = graph.layer(layer, f"body.{number}", value)
    value = graph.layer(actor.head, "head", value)
    if shape.actions.discrete:
        outputs: dict[str, list[str | int]] = {
            value: ["cars", shape.output_size],
            graph.node("Identity", "epsilon"): [1],
        }
    else:
        mean, log_std = (
            graph.node("Gather", value, rows, axis=1) for rows in np.arange(2 * ACTION_SIZE).reshape(2, -1)
        )
        log_std = graph.node("Clip", log_std, *np.array(LOG_STD_RANGE, np.float32))
        outputs = {name: ["cars", ACTION_SIZE] for name in (mean, log_std)}

    rng, batch = np.random.default_rng(0), (4, *actor.input_shape)
    examples = rng.integers(0, 256, batch, np.uint8) if shape.observe == "pixels" else rng.random(batch, np.float32)
    describe = helper.make_tensor_value_info
    inputs = [describe("inputs", helper.np_dtype_to_tensor_dtype(examples.dtype), ["cars", *actor.input_shape])]
    inputs += [describe(name, TensorProto.FLOAT, array.shape) for name, array in weights.items()]
    whole = helper.make_graph(
        graph.nodes,
        "actor",
        inputs,
        [describe(name, TensorProto.FLOAT, size) for name, size in outputs.items()],
        [numpy_helper.from_array(array, name) for name, array in {**weights, **graph.constants}.items()],
    )
    model = helper.make_model(whole, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
    # A GPU's convolutions round too coarsely to check by.
    return checked(Graph(model.SerializeToString()), copy.deepcopy(actor).cpu().eval(), examples)


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a value's name, or a constant. Returns the name of the result."""
        output = f"{operator}{len(self.nodes)}"
        names = [value if isinstance(value, str) else f"{output}.{place}" for place, value in enumerate(inputs)]
        self.constants |= {n: np.asarray(v) for n, v in zip(names, inputs, strict=True) if not isinstance(v, str)}
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def layer(self, layer: nn.Module, name: str, value: str) -> str:
        match layer:
            case nn.Linear():
                return self.node("Gemm", value, f"{name}.weight", f"{name}.bias", transB=1)
            case nn.Conv2d():
                return self.node("Conv", value, f"{name}.weight", f"{name}.bias", strides=layer.stride)
            case nn.MaxPool2d():
                return self.node("MaxPool", value, kernel_shape=[layer.kernel_size] * 2, strides=[layer.stride] * 2)
            case nn.ReLU():
                return self.node("Relu", value)
            case nn.Flatten():
                return self.node("Flatten", value)
            case nn.Dropout():
                return value
            case Contrast():
                return self._contrast(value)
            case Memory():
                return self._memory(f"{name}.gru", layer.gru.hidden_size, value)
        raise NotImplementedError(type(layer).__name__)

    def _contrast(self, pictures: str) -> str:
        size = self.node("Concat", [0, -1], self.node("Shape", pictures, start=3), axis=0)
        planes = self.node("Reshape", self.node("Cast", pictures, to=TensorProto.FLOAT), size)
        centred = self.node("Sub", planes, self.node("ReduceMean", planes, [1, 2, 3]))
        return self.node("Div", centred, np.float32(GREY_LEVELS_PER_UNIT))

    def _memory(self, name: str, size: int, sequence: str) -> str:
        gates = np.arange(3 * size).reshape(3, size)[[1, 0, 2]].reshape(1, -1)  # ONNX puts the update gate first
        parts = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        weight, recurrence, *biases = (self.node("Gather", f"{name}.{part}_l0", gates) for part in parts)
        sequence, bias = self.node("Transpose", sequence, perm=[1, 0, 2]), self.node("Concat", *biases, axis=1)
        states = self.node("GRU", sequence, weight, recurrence, bias, hidden_size=size, linear_before_reset=1)
        return self.node("Squeeze", self.node("Gather", states, -1), [0])
