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
class ModelOptions(Options):
    model: str = option(
        "dfine-n-coco", p.text, "Weights file, export, published name, official .pth, transformers folder or hub id"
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


@dataclass(frozen=True)
class DetectorOptions(ModelOptions):
    device: str | None = option(None, p.device, "cpu, mps or a GPU's number", "a CUDA GPU, else cpu")
    backend: str | None = option(None, p.choice("openvino", "torch"), "openvino or torch", "openvino on a CPU")
    conf: float | None = option(
        None, p.share, "Least confidence of a detection; in val, for precision and recall only", "the model's, or 0.25"
    )
    iou: float | None = option(
        None, p.share, "Overlap above which the weaker of two boxes is removed; 1 keeps all", "the model's, or 0.7"
    )
    max_det: int = option(300, p.count, "Most detections per image")
    classes: tuple[str, ...] | None = option(None, p.words, "The model's classes to keep, by name or number", "all")


@dataclass(frozen=True)
class WatchOptions(DetectorOptions):
    """All that a Detector takes."""

    weather: str | None = option(None, p.one_weather, "Put fog, rain, lowlight, haze, glare or spray on the pictures")
    heatmap: bool = option(False, p.flag, "Draw Grad-CAM: what speaks for the detections")
    vid_stride: int = option(1, p.count, "Take every this many frames of a video or stream")
    timeout: float = option(5.0, p.number(0.1, 3600), "Seconds without a frame, after which a live source is lost")
    reconnect: float | None = option(
        None, p.number(0), "Seconds to wait for a lost or absent source", "for ever, once it has given a frame"
    )


@dataclass(frozen=True)
class PredictOptions(WatchOptions, OutputOptions):
    source: str = option(
        "demo", p.text, "Image, video, folder, quoted glob, .txt list, webcam number, stream URL, or demo"
    )
    save: bool = option(True, p.flag, "Save annotated images and video")
    save_json: bool | str = option(
        False, p.flag_or_stdout, "Save predictions.jsonl, a line per frame; - sends it to standard output"
    )
    save_txt: bool = option(False, p.flag, "Save YOLO label files")
    save_conf: bool = option(False, p.flag, "Save YOLO label files that end each line with the confidence")
    save_crop: bool = option(False, p.flag, "Save a picture of each detection")
    show: bool = option(False, p.flag, "Show the annotated pictures in a window; q closes it")

    @property
    def saves_pictures_or_labels(self) -> bool:
        return self.save or self.save_txt or self.save_conf or self.save_crop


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
