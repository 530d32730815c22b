"""The one ONNX graph that every compiled runtime is built from."""

import io
import warnings

import torch

from marinedet.models.layers import fold
from marinedet.models.network import Network

OPSET = 17  # below 17 LayerNorm is split and overflows in FP16; from 20 TensorRT misreads GridSample
ANY_SIZE = {
    "images": {0: "batch", 2: "height", 3: "width"},
    "scores": {0: "batch", 1: "candidates"},
    "boxes": {0: "batch", 1: "candidates"},
}


def onnx_graph(network: Network, shape: tuple[int, ...] | None = None) -> bytes:
    """Input `images`, float RGB (B, 3, H, W) in [0, 1], of `shape` or else of any; outputs `scores` and `boxes`."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        # Traced rather than captured with torch.export, because a first predict waits for it.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            fold(network).cpu(),
            (torch.zeros(shape or (1, 3, 128, 160)),),
            file,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["scores", "boxes"],
            dynamic_axes=None if shape else ANY_SIZE,
            opset_version=OPSET,
            dynamo=False,
        )
    return file.getvalue()
