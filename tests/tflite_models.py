"""Tiny .tflite files with the inputs and outputs of Donkeycar's models, made without TensorFlow."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

LINEAR = {"n_outputs0": 1, "n_outputs1": 1}
CATEGORICAL = {"angle_out": 15, "throttle_out": 20}


def _table(kind, **fields):
    table = kind()
    vars(table).update(fields)
    return table


def write_model(path, outputs=LINEAR, inputs=None):
    """Each output is one dense layer on the first input. Returns each output's weights [size, pixels]."""
    inputs = inputs or {"img_in": (120, 160, 3)}
    pixels, rng = int(np.prod(next(iter(inputs.values())))), np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.4 * pixels**-0.5, (size, pixels)).astype("<f4") for name, size in outputs.items()}
    tensors, buffers, operators = [], [schema.BufferT()], []

    def add(name, shape, values=None):
        if values is not None:
            buffers.append(_table(schema.BufferT, data=values.view(np.uint8).ravel()))
        buffer = 0 if values is None else len(buffers) - 1
        tensors.append(_table(schema.TensorT, name=name, shape=list(shape), buffer=buffer))
        return _table(schema.TensorMapT, name=name, tensorIndex=len(tensors) - 1)

    entries, exits = [add(name, (1, *shape)) for name, shape in inputs.items()], []
    for name, matrix in weights.items():
        layer = add(f"{name}/weights", matrix.shape, matrix)
        exits.append(add(name, (1, len(matrix))))
        operators.append(_table(schema.OperatorT, inputs=[0, layer.tensorIndex, -1], outputs=[exits[-1].tensorIndex]))
    ends = {"inputs": [end.tensorIndex for end in entries], "outputs": [end.tensorIndex for end in exits]}
    dense = schema.BuiltinOperator.FULLY_CONNECTED
    model = _table(
        schema.ModelT,
        version=3,
        operatorCodes=[_table(schema.OperatorCodeT, builtinCode=dense, deprecatedBuiltinCode=dense)],
        subgraphs=[_table(schema.SubGraphT, tensors=tensors, operators=operators, **ends)],
        buffers=buffers,
        signatureDefs=[_table(schema.SignatureDefT, inputs=entries, outputs=exits, signatureKey="serving_default")],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(builder.Output())
    return weights
