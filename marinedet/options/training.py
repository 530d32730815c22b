"""The options of the training verbs."""

from dataclasses import dataclass

from marinedet.options import parsers as p
from marinedet.options.declare import option
from marinedet.options.inference import DATA_HELP, OutputOptions

RECIPE = "the model's recipe"


@dataclass(frozen=True)
class LoopOptions(OutputOptions):
    """What every run of the training loop takes."""

    epochs: int = option(100, p.count, "Passes over the training images")
    time: float | None = option(None, p.positive, "Hours for the whole run; replaces epochs, and the schedule fits it")
    imgsz: int | tuple[int, int] = option(
        640, p.image_size, "Long side or H,W, rounded up to 32", "640, or the weights'"
    )
    tile: int | None = option(
        None, p.tile_side, "Train on tiles of this side, at the images' own scale; 0 for none", "none, or the weights'"
    )
    batch: int = option(16, p.count, "Images per step, over all devices", "8, or 16 from 500 images")
    device: tuple[str, ...] | None = option(None, p.devices, "cpu, mps, a GPU's number, or a list", "the best found")
    workers: int | None = option(None, p.natural, "Loader threads per process", "0 on a CPU, else up to 8")
    seed: int = option(0, p.natural, "Seed of the weights, the order and the augmentation")
    resume: bool | str = option(False, p.flag_or_text, "Continue a run: its folder, or True for the latest")
    pretrained: bool = option(True, p.flag, "Start a named architecture from its COCO weights, if any are published")
    activation: str | None = option(
        None, p.choice("relu", "silu"), "For a .pth: relu if from D-FINE, silu if from DEIM"
    )
    queries: int | None = option(None, p.count, "D-FINE's queries, the most objects it can find", "fits the data")
    denoising: int | None = option(None, p.natural, "D-FINE's denoising positives per image", "fits the queries")
    without: tuple[str, ...] = option(
        (), p.choices("mcb", "neck", "decoupled"), "Parts that gddet leaves out, for ablations: mcb, neck, decoupled"
    )
    guide: bool = option(True, p.flag, "Train gddet with its guide head, which is no part of the weights")
    fraction: float = option(1.0, p.number(0, 1, above=True), "Share of the training images to use")
    single_cls: bool = option(False, p.flag, "Train all objects as one class")
    freeze: bool = option(False, p.flag, "Keep the backbone as it is")
    val_period: int = option(1, p.count, "Validate every this many epochs, and at the end")
    patience: int = option(0, p.natural, "Stop after this many epochs with no better score; 0 never does")
    cache: bool = option(True, p.flag, "Keep up to 4 GB of shrunken images in memory")
    amp: bool = option(True, p.flag, "Mixed precision, on GPUs and on CPUs with bfloat16")
    compile: bool = option(False, p.flag, "Compile the backbone and encoder: minutes at the start; meant for GPUs")
    plots: bool = option(True, p.flag, "Save curves and a picture of a training batch")

    optimizer: str = option("adamw", p.choice("adamw", "muon", "sgd"), "adamw, muon or sgd", RECIPE)
    lr0: float = option(8e-4, p.positive, "Peak learning rate", RECIPE)
    momentum: float = option(0.937, p.number(0, 0.999), "SGD's momentum")
    lrf: float = option(0.05, p.share, "Final learning rate, as a share of lr0")
    backbone_lr: float = option(1.0, p.positive, "The backbone's learning rate, as a multiple of lr0", RECIPE)
    weight_decay: float = option(1e-4, p.number(0), "Decay of the weights, not of norms or biases", RECIPE)
    warmup: float = option(0.03, p.share, "Share of the run in which the rate rises")
    cooldown: tuple[float, float] = option((0.4, 1.0), p.span, "Part of the run in which the rate falls to lrf")
    clip: float = option(0.1, p.positive, "Largest gradient norm", "0.1, or 10 for sgd")
    nbs: int | None = option(None, p.count, "Images per update, reached by accumulating gradients", "batch")

    augment: float | None = option(None, p.share, "Scales the next six chances", "grows with the epochs")
    mosaic: float = option(0.5, p.share, "Chance of a four-image mosaic")
    mixup: float = option(0.5, p.share, "Chance that a batch is blended with itself")
    photometric: float = option(0.5, p.share, "Chance of each colour change")
    zoom_out: float = option(0.5, p.share, "Chance of shrinking a picture")
    crop: float = option(0.8, p.share, "Chance of a crop around objects")
    multi_scale: float = option(0.0, p.share, "Chance that a batch is up to 25% larger or smaller")
    scale: float = option(0.25, p.number(0, 0.9), "Range of the light zoom that other pictures get")
    fliplr: float = option(0.5, p.share, "Chance of a left-right flip")
    degrees: float = option(10.0, p.number(0, 180), "Largest turn of a mosaic")
    max_zoom_out: float = option(4.0, p.number(1, 32), "The most times that zoom_out shrinks a picture")
    collage: float = option(0.0, p.share, "Chance of rows of shrunken pictures that fill the canvas")
    native: float = option(0.0, p.share, "Chance that a large image is cropped at its own scale, not shrunk")
    background: float = option(0.0, p.share, "Chance that a picture is emptied of its objects")
    backdrop: float = option(0.0, p.share, "Chance that an emptied picture, not black, lies behind shrunken pictures")
    paste: float = option(0.0, p.share, "Chance that a picture gets small copies of objects labelled with polygons")
    blur: float = option(0.0, p.share, "Chance of defocus or heavy compression")
    strong_span: tuple[float, float] = option((0.025, 0.925), p.span, "Part of the run with strong augmentation")
    mosaic_span: tuple[float, float] = option((0.025, 0.4875), p.span, "Part of the run with mosaic and mixup")
    clear_share: float = option(0.25, p.share, "Share of the pictures that weather leaves clear")


@dataclass(frozen=True)
class TrainOptions(LoopOptions):
    model: str = option("dfine-n", p.text, "Architecture (dfine-n, dfine-s, gddet), or any weights that predict takes")
    data: str = option("demo", p.text, DATA_HELP)
    weather: dict[str, float] = option(
        {},
        p.weather_shares,
        "Weather to mix in: a list, shares such as fog:2,rain:1, or True for W-MTD's mix",
        "none, or the weights'",
    )


@dataclass(frozen=True)
class DistillOptions(LoopOptions):
    teacher: str = option("dfine-s", p.text, "Trained weights, an architecture to train first, or none for a control")
    student: str = option("dfine-n", p.text, "Architecture or weights, no wider than the teacher")
    data: str = option("demo", p.text, DATA_HELP)
    stage: str = option("both", p.choice("both", "clear", "weather"), "both, or only clear or weather")
    teacher_epochs: int | None = option(None, p.count, "Epochs of a teacher that is trained first", "epochs")
    weather_epochs: int | None = option(None, p.count, "Epochs of the weather stage", "epochs")
    feature_weight: float = option(10.0, p.number(0), "Weight of the feature loss (lambda 1); the paper has 0.01")
    ddf_weight: float = option(1.0, p.number(0), "Weight of the distribution loss (lambda 2)")
    label_weight: float = option(1.0, p.number(0), "Weight of the label loss (lambda 3)")
    temperature: float = option(5.0, p.positive, "Temperature of the distribution loss (tau)")
    weather: dict[str, float] = option(p.PAPER_MIX, p.weather_shares, "The weather stage's weathers and their shares")


@dataclass(frozen=True)
class AdaptOptions(LoopOptions):
    model: str = option("gddet", p.text, "Trained weights, or an architecture to pre-train on the source first")
    source: str = option("demo", p.text, "The large labelled dataset, in any form that data= takes")
    target: str | None = option(
        None, p.text, "The dataset or unlabelled folder to adapt to", "the source, under weather"
    )
    shots: int | None = option(None, p.count, "Use only this many target images, covering the classes", "all")
    weather: dict[str, float] = option(
        {}, p.weather_shares, "Weather to put on the target's images, such as fog or haze"
    )
    source_epochs: int | None = option(None, p.count, "Epochs of pre-training", "epochs")
    target_weight: float = option(1.0, p.number(0), "Weight of the target's and the alignment loss (lambda)")
    mmd_weight: float = option(1.0, p.number(0), "Further weight of the alignment loss alone")
    clear_share: float = option(0.0, p.share, "Share of the target's pictures that weather leaves clear")
    val_period: int = option(0, p.natural, "Validate every this many epochs, and at the end", "fits the data")
