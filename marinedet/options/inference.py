"""The options of predict and val."""

from dataclasses import dataclass
from pathlib import Path

from marinedet.options import parsers as p
from marinedet.options.declare import Options, option

DATA_HELP = "Dataset: a folder, YAML, COCO JSON, registry name, or demo for synthetic scenes"


@dataclass(frozen=True)
class OutputOptions(Options):
    project: Path = option(Path("runs"), p.path, "Folder that holds the runs")
    name: str | None = option(None, p.text, "Name of this run's folder", "the verb")
    exist_ok: bool = option(False, p.flag, "Write into an existing folder instead of a new numbered one")


@dataclass(frozen=True)
class DetectorOptions(Options):
    model: str = option(
        "dfine-n-coco", p.text, "Weights file, published name, official .pth, transformers folder or hub id"
    )
    activation: str | None = option(
        None, p.choice("relu", "silu"), "For a .pth: relu if from D-FINE, silu if from DEIM"
    )
    imgsz: int | tuple[int, int] | None = option(
        None, p.image_size, "Long side or H,W, rounded up to 32", "the model's"
    )
    tile: int | None = option(
        None, p.tile_side, "Also search tiles of this side, at the picture's own scale; 0 for none", "the model's"
    )
    queries: int | None = option(None, p.count, "D-FINE's queries, the most objects it can find", "the model's")
    device: str | None = option(None, p.device, "cpu, mps or a GPU's number", "a CUDA GPU, else cpu")
    backend: str | None = option(None, p.choice("openvino", "torch"), "openvino or torch", "openvino on a CPU")
    conf: float = option(0.25, p.share, "Least confidence of a detection; in val, for precision and recall but not mAP")
    iou: float = option(0.7, p.share, "Overlap above which the weaker of two boxes is removed; 1 keeps all")
    max_det: int = option(300, p.count, "Most detections per image")
    classes: tuple[str, ...] | None = option(None, p.words, "The model's classes to keep, by name or number", "all")


@dataclass(frozen=True)
class PredictOptions(DetectorOptions, OutputOptions):
    source: str = option("demo", p.text, "Image, folder, quoted glob, or demo for synthetic scenes")
    save: bool = option(True, p.flag, "Save annotated images")
    save_json: bool = option(False, p.flag, "Save predictions.jsonl, a line per image")


@dataclass(frozen=True)
class ValOptions(DetectorOptions, OutputOptions):
    data: str = option("demo", p.text, DATA_HELP)
    split: str | None = option(
        None, p.choice("train", "val", "test", "all"), "train, val, test or all", "val, else test"
    )
    weather: tuple[str, ...] = option(
        (), p.weather_list, "Also score under fog, rain, lowlight, haze, glare or spray: one, a list, or all"
    )
    single_cls: bool = option(False, p.flag, "Ignore classes, and score boxes alone")
    batch: int = option(8, p.count, "Images per batch on the torch backend")
    save_json: bool = option(False, p.flag, "Save the detections as COCO results")
    plots: bool = option(True, p.flag, "Save PR curves, confusion matrices and sample pictures")
