"""Running an ONNX graph with ONNX Runtime."""

import os
from typing import Any

import numpy as np

from marinedet.backends.base import Backend, Outputs, as_graph_input, filled_up
from marinedet.backends.form import Form
from marinedet.errors import MarinedetError
from marinedet.threads import usable_cores

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import

import onnxruntime as ort


def open_session(graph: bytes, device: str | None = None) -> ort.InferenceSession:
    options, providers = ort.SessionOptions(), list[Any](["CPUExecutionProvider"])
    options.log_severity_level, options.intra_op_num_threads = 3, usable_cores()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # between frames, others need the cores
    if device not in (None, "cpu"):
        providers = [("CUDAExecutionProvider", {"device_id": int(str(device).partition(":")[2] or 0)})]
    no_gpu = MarinedetError(
        f"ONNX Runtime cannot use device={device} here. For a CUDA GPU, install onnxruntime-gpu in place of "
        "onnxruntime, or export with format=engine. Otherwise use device=cpu."
    )
    if device == "mps" or (device not in (None, "cpu") and providers[0][0] not in ort.get_available_providers()):
        raise no_gpu
    session = ort.InferenceSession(graph, options, providers)
    if device not in (None, "cpu") and session.get_providers()[0] != providers[0][0]:  # it falls back without a word
        raise no_gpu
    return session


class OnnxBackend(Backend):
    def __init__(self, session: ort.InferenceSession, form: Form) -> None:
        on = "cpu" if session.get_providers()[0].startswith("CPU") else "cuda"
        self.description = f"ONNX Runtime {form.precision} on {on}"
        self.batch, self.size, self._session = form.batch, form.fixed_size, session

    def __call__(self, images: np.ndarray) -> Outputs:
        given = filled_up(images, self.batch) if self.size else images
        scores, boxes = self._session.run(["scores", "boxes"], {"images": as_graph_input(given)})
        return scores[: len(images)], boxes[: len(images)]
