"""The options of export and bench."""

from dataclasses import dataclass
from pathlib import Path

from marinedet.options import parsers as p
from marinedet.options.declare import option
from marinedet.options.inference import ModelOptions, OutputOptions

FORMATS = ("onnx", "openvino", "engine")
BAD_WEATHER = tuple(p.PAPER_MIX)


@dataclass(frozen=True)
class ExportOptions(ModelOptions):
    format: str = option("onnx", p.choice(*FORMATS), "onnx, openvino, or engine for TensorRT")
    half: bool | None = option(None, p.flag, "FP16", "True for an engine, else False")
    int8: bool = option(False, p.flag, "INT8; needs data")
    quantize: int | None = option(None, p.bits, "32, 16 or 8: the precision, in another spelling")
    dynamic: bool | None = option(
        None, p.flag, "Take inputs of any size", "True, unless imgsz is H,W or it is an engine"
    )
    batch: int = option(1, p.number(1, 256, whole=True), "Images per inference")
    data: str | None = option(None, p.text, "Dataset to check the mAP on, and to calibrate INT8 with")
    weather: tuple[str, ...] = option(BAD_WEATHER, p.weather_list, "Weathers to check and calibrate in, beside clear")
    output: Path | None = option(None, p.path, "The export's path, or a folder to put it in", "beside the weights")
    device: str | None = option(None, p.device, "The GPU to build an engine on", "the first, if any")


@dataclass(frozen=True)
class BenchOptions(OutputOptions):
    model: tuple[str, ...] = option((), p.paths, "Weights, exports or architectures: one or a list", "the zoo")
    data: str | None = option(None, p.text, "Dataset to score each format on, and to calibrate INT8 with")
    weather: tuple[str, ...] = option(BAD_WEATHER, p.weather_list, "Weathers to score and calibrate in, beside clear")
    format: tuple[str, ...] = option(("torch", *FORMATS), p.choices("torch", *FORMATS), "The formats to try")
    imgsz: int | tuple[int, int] | None = option(
        None, p.image_size, "Long side or H,W, rounded up to 32", "the model's"
    )
    tile: int | None = option(None, p.tile_side, "Side of the tiles; 0 for none", "the model's")
    camera: tuple[int, int] = option((1080, 1920), p.frame_size, "H,W of the camera's frames")
    source: Path | None = option(None, p.path, "A picture to time on, resized to the camera's", "a synthetic scene")
    frames: int = option(100, p.count, "Frames to time")
    device: str | None = option(None, p.device, "For torch and engines: cpu, mps or a GPU's number", "the best found")
