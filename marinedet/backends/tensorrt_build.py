"""Building an engine with TensorRT 10, TensorRT 11 or TensorRT-RTX, which share one builder API."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from marinedet.backends.form import Form
from marinedet.errors import MarinedetError
from marinedet.media.resize import MIN_SIDE

LIBRARIES = {"tensorrt": "TensorRT", "tensorrt_rtx": "TensorRT-RTX"}
INSTALLING = {
    "tensorrt": "On a Jetson it comes with JetPack: make the environment with --system-site-packages.",
    "tensorrt_rtx": "Install it with: pip install 'marinedet[engine]'.",
}


def library(name: str) -> ModuleType:
    try:
        module = import_module(name)
    except ImportError as error:
        raise MarinedetError(f"{LIBRARIES[name]} cannot be imported ({error}). {INSTALLING[name]}") from None
    if name == "tensorrt" and int(module.__version__.split(".")[0]) < 10:
        raise MarinedetError(f"TensorRT {module.__version__} is too old. It needs 10 or later, as in JetPack 6.")
    return module


def builder_library(has_gpu: bool) -> ModuleType:
    """TensorRT makes the quicker engines, but only TensorRT-RTX builds without a GPU."""
    present = [name for name in LIBRARIES if find_spec(name)]
    if not present:
        raise MarinedetError(
            f"format=engine needs TensorRT or TensorRT-RTX. {INSTALLING['tensorrt']} For an RTX GPU: "
            "pip install 'marinedet[engine]'."
        )
    return library(present[0] if has_gpu else "tensorrt_rtx")


def new_logger(trt: Any) -> Any:
    """It keeps TensorRT's errors in `messages`, for our own to quote."""

    class Logger(trt.ILogger):
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.messages: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.ERROR):
                self.messages = [*self.messages[-2:], message]

    return _LOGGERS.setdefault(trt, Logger())


_LOGGERS: dict[Any, Any] = {}  # TensorRT keeps the first logger that it is given, for good


def _hold_float32(trt: Any, network: Any, config: Any) -> None:
    """With the FP16 flag, TensorRT 10 may run any layer in half precision. Pin those that the graph has in float32."""
    config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
    for layer in map(network.get_layer, range(network.num_layers)):
        outputs = [layer.get_output(index) for index in range(layer.num_outputs)]
        passive = layer.type in (trt.LayerType.CONSTANT, trt.LayerType.CAST)
        if not passive and all(output.dtype == trt.float32 for output in outputs):
            layer.precision = trt.float32
            for index in range(layer.num_outputs):
                layer.set_output_type(index, trt.float32)


def build_engine(trt: Any, graph: bytes, form: Form, has_gpu: bool) -> bytes:
    """The graph itself says which parts are FP16 or INT8."""
    logger = new_logger(trt)
    weakly_typed = trt.__name__ == "tensorrt" and trt.__version__.startswith("10.")  # strong typing is incomplete there
    builder = trt.Builder(logger)
    strong = getattr(trt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED", None)
    network = builder.create_network(0 if weakly_typed or strong is None else 1 << int(strong))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        raise MarinedetError(
            f"{LIBRARIES[trt.__name__]} {trt.__version__} cannot read the graph: {parser.get_error(0)}"
        )
    config = builder.create_builder_config()
    if trt.__name__ == "tensorrt_rtx":
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # or a CUDA graph cannot record it
        if has_gpu:  # its default targets leave out the RTX 20 series
            config.num_compute_capabilities = 1
            config.set_compute_capability(trt.ComputeCapability.CURRENT, 0)
    if form.precision == "fp32":
        config.clear_flag(trt.BuilderFlag.TF32)
    elif weakly_typed and form.precision == "int8":
        config.set_flag(trt.BuilderFlag.INT8)
    elif weakly_typed:
        config.set_flag(trt.BuilderFlag.FP16)
        _hold_float32(trt, network, config)
    if form.dynamic:
        profile, side = builder.create_optimization_profile(), max(form.size)
        profile.set_shape("images", (1, 3, MIN_SIDE, MIN_SIDE), form.shape, (form.batch, 3, side, side))
        config.add_optimization_profile(profile)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise MarinedetError(f"{LIBRARIES[trt.__name__]} could not build the engine: {' '.join(logger.messages)}")
    return bytes(engine)
