"""INT8 by NNCF's post-training quantisation, calibrated on training pictures in clear and bad weather."""

import io
import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from importlib.util import find_spec
from typing import Any

import numpy as np
import onnx
from onnx.numpy_helper import from_array, to_array

from marinedet.backends.base import as_graph_input
from marinedet.data.records import Record
from marinedet.errors import MarinedetError
from marinedet.inference.pipeline import Pipeline
from marinedet.media.images import BadImageError, read_image
from marinedet.threads import map_ahead, usable_cores
from marinedet.weather.mix import degrade

PICTURES = 128


def require_nncf() -> None:
    if find_spec("nncf") is None:
        raise MarinedetError("INT8 needs NNCF. Install it with: pip install 'marinedet[int8]'.")


def calibration_inputs(pipeline: Pipeline, records: Sequence[Record], weathers: Sequence[str]) -> list[np.ndarray]:
    """uint8 network inputs, from pictures that take the weathers in turn."""
    order = np.random.default_rng(0).permutation(len(records))

    def load(number: int) -> np.ndarray | None:
        record = records[
            order[number // len(weathers) if len(records) * len(weathers) <= PICTURES else number % len(records)]
        ]
        try:
            views = pipeline.prepare(degrade(read_image(record.path), weathers[number % len(weathers)], record.key))
        except BadImageError:
            return None
        return views[np.random.default_rng(number).integers(len(views))].pixels

    numbers = range(min(PICTURES, len(records) * len(weathers)))
    inputs = [pixels for pixels in map_ahead(load, numbers, usable_cores()) if pixels is not None]
    if not inputs:
        raise MarinedetError(
            f"No train image can be read, such as {records[0].path}, so there is nothing to calibrate on."
        )
    return inputs


def _batches(inputs: Sequence[np.ndarray], batch: int) -> Iterator[dict[str, np.ndarray]]:
    for start in range(0, len(inputs), batch):
        yield {"images": as_graph_input(np.stack([inputs[(start + slot) % len(inputs)] for slot in range(batch)]))}


def quantised(
    model: Any, node_names: Iterable[str], reducible: str, inputs: Sequence[np.ndarray], batch: int, symmetric: bool
) -> Any:
    """`model` is an ONNX or an OpenVINO one. Nodes that are not `reducible` stay float. TensorRT needs `symmetric`."""
    os.environ |= {"NNCF_CI": "1", "OPENVINO_TELEMETRY_OPTOUT": "1", "ORT_DISABLE_TELEMETRY": "1"}  # read on import
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # NNCF imports it, and it looks for CUDA
    import nncf
    from nncf.quantization.advanced_parameters import OverflowFix, QuantizationParameters
    from nncf.quantization.range_estimator import RangeEstimatorParametersSet

    logging.getLogger("nncf").setLevel(logging.ERROR)
    balanced = QuantizationParameters(mode="symmetric", per_channel=False)
    advanced = nncf.AdvancedQuantizationParameters(
        overflow_fix=OverflowFix.DISABLE,
        disable_bias_correction=True,
        activations_range_estimator_params=RangeEstimatorParametersSet.MINMAX,
        activations_quantization_params=balanced if symmetric else None,
    )
    batches = list(_batches(inputs, batch))
    with redirect_stdout(io.StringIO()):  # its progress bars
        return nncf.quantize(
            model,
            nncf.Dataset(batches),
            preset=nncf.QuantizationPreset.MIXED,
            target_device=nncf.TargetDevice.CPU,
            subset_size=len(batches),
            ignored_scope=nncf.IgnoredScope(
                names=[name for name in node_names if not re.match(reducible, name)], validate=False
            ),
            advanced_parameters=advanced,
        )


def with_signed_activations(model: onnx.ModelProto) -> onnx.ModelProto:
    """NNCF gives uint8 to what is never negative, and TensorRT has only int8. Changes `model` itself."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    pairs = {tuple(node.input[1:]) for node in model.graph.node if node.op_type.endswith("uantizeLinear")}
    for scale, zero in ((weights[name] for name in pair) for pair in pairs):
        if zero.data_type == onnx.TensorProto.UINT8:
            scale.CopyFrom(from_array(np.asarray(to_array(scale) * 255 / 127, np.float32), scale.name))
            zero.CopyFrom(from_array(to_array(zero).astype(np.int8), zero.name))
    return model
