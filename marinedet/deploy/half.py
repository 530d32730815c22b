"""An ONNX graph in mixed precision."""

import re

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from marinedet.backends.base import as_graph_input
from marinedet.backends.onnx_runtime import open_session

HALF_LIMIT = 16_000  # a quarter of FP16's range, as other pictures may reach higher
HALF, FLOAT = TensorProto.FLOAT16, TensorProto.FLOAT
# Ops that are safe in FP16, and how many of their first inputs are data; the others are scales, sizes or indices.
DATA_INPUTS = dict.fromkeys(("Conv", "Add", "Mul", "Concat"), 99)
DATA_INPUTS |= dict.fromkeys(("Relu", "Sigmoid", "MaxPool", "AveragePool", "Resize", "Split", "Slice", "Pad"), 1)


def to_half(model: onnx.ModelProto, reducible: str) -> onnx.ModelProto:
    """The nodes whose names match compute in FP16. All others, and the inputs and outputs, stay float32."""
    model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info)}
    types |= {name: tensor.data_type for name, tensor in weights.items()}
    nodes = []

    def as_type(name: str, wanted: int) -> str:
        if types.get(name) not in (HALF, FLOAT) or types[name] == wanted:
            return name
        twin = f"{name}/as{wanted}"
        if twin not in types and name in weights:
            weights[twin] = numpy_helper.from_array(numpy_helper.to_array(weights[name]).astype(np.float16), twin)
        elif twin not in types:
            nodes.append(helper.make_node("Cast", [name], [twin], twin, to=wanted))
        types[twin] = wanted
        return twin

    for node in graph.node:
        is_float = bool(node.output) and types.get(node.output[0]) == FLOAT
        halved = DATA_INPUTS.get(node.op_type, 0) if is_float and re.match(reducible, node.name) else 0
        if node.op_type != "Shape":
            node.input[:] = [as_type(name, HALF if index < halved else FLOAT) for index, name in enumerate(node.input)]
        types |= dict.fromkeys(node.output, HALF) if halved else {}
        nodes.append(node)

    used = {name for node in nodes for name in node.input}
    kept = [tensor for name, tensor in weights.items() if name in used]
    mixed = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    return helper.make_model(mixed, ir_version=model.ir_version, opset_imports=model.opset_import)


def peak_in_half(graph: bytes, reducible: str, images: np.ndarray) -> float:
    """The largest value that the FP16 nodes would hold. On a CPU they compute in float32, which hides an overflow."""
    model = onnx.load_from_string(graph)
    watched = [
        node.output[0]
        for node in model.graph.node
        if node.op_type in ("Conv", "Add", "Mul") and re.match(reducible, node.name)
    ]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in watched)
    values = open_session(model.SerializeToString()).run(watched, {"images": as_graph_input(images)})
    return max(float(np.abs(value).max()) for value in values)
