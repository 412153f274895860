"""Between PyTorch and ONNX. A graph keeps its weights under their PyTorch names, so training can start from it."""

import logging
import warnings

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import nn

from srl.graph import Graph, Weights
from vehicle.activity import doing
from vehicle.errors import KiangError

_TOLERANCE = 1e-3


@doing("Exporting to ONNX")
def export(module: nn.Module, examples: np.ndarray) -> Graph:
    """The graph of `module`, checked against it on `examples` (two or more)."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module.eval(),
            (_as_input(module, examples),),
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
            optimize=False,  # it would fold weights together and rename them; onnxruntime optimises on loading
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.input, *model.graph.output):
        del node.metadata_props[:]  # stack traces, with the paths of this computer
    return checked(Graph(model.SerializeToString()), module, examples)


def checked(graph: Graph, module: nn.Module, examples: np.ndarray) -> Graph:
    """`graph`, provided that it does what `module` does."""
    with torch.no_grad():
        expected = module(_as_input(module, examples))
    for ours, theirs in zip(graph(examples), expected if isinstance(expected, tuple) else [expected], strict=True):
        if not np.allclose(ours, theirs.cpu().numpy(), rtol=_TOLERANCE, atol=_TOLERANCE):
            gap = np.abs(ours - theirs.cpu().numpy()).max()
            raise KiangError(
                f"the exported {type(module).__name__} differs from PyTorch's by {gap:.2g}; it was not saved"
            )
    return graph


def weights_of(module: nn.Module) -> Weights:
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def load_weights(module: nn.Module, graph: Graph) -> None:
    stored = {tensor.name: tensor for tensor in onnx.load_from_string(graph.model).graph.initializer}
    names = [name for name, tensor in module.state_dict().items() if tensor.is_floating_point()]
    try:
        module.load_state_dict(
            {name: torch.tensor(numpy_helper.to_array(stored[name])) for name in names}, strict=False
        )
    except (KeyError, RuntimeError) as error:
        raise KiangError(f"the stored {type(module).__name__} has another shape than the one to train") from error


def _as_input(module: nn.Module, examples: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(examples).to(next(module.parameters()).device)
