"""Running a trained network with onnxruntime."""

from collections.abc import Mapping

import numpy as np
import onnxruntime

from vehicle.errors import KiangError

Weights = Mapping[str, np.ndarray]


class Graph:
    """An ONNX graph with one batched input, on one thread: these networks are too small to gain from more."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self.weights: Weights = {}
        """Used in place of the graph's own, if it is an actor's. Assign a whole new mapping."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
            (entry,) = self._session.get_inputs()
        except Exception as error:  # onnxruntime's errors share no base class
            raise KiangError(f"onnxruntime cannot load a network in it: {error}") from error
        self._input = entry.name
        self.input_shape = tuple(entry.shape[1:])
        self.output_shapes = [tuple(output.shape[1:]) for output in self._session.get_outputs()]

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        outputs: list[np.ndarray] = self._session.run(None, {self._input: batch, **self.weights})
        return outputs
