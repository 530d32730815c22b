"""Converting official D-FINE and DEIM checkpoints, and transformers folders, to marinedet weights."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from marinedet.card import ModelCard
from marinedet.errors import MarinedetError
from marinedet.models.dfine import foreign
from marinedet.models.weights import filled, save_weights
from marinedet.progress import log

COCO_NAMES = (  # noqa: SIM905
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,parking meter,"
    "bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,tie,suitcase,frisbee,"
    "skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,"
    "cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,"
    "potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,"
    "refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
).split(",")

# Settings that change the outputs but no tensor's shape, so that a model with others would load and be wrong.
FIXED_CONFIG = {
    "model_type": "d_fine",
    "decoder_activation_function": "relu",
    "encoder_activation_function": "gelu",
    "activation_function": "silu",
    "decoder_method": "default",
    "decoder_offset_scale": 0.5,
    "encoder_attention_heads": 8,
    "normalize_before": False,
    "positional_encoding_temperature": 10000,
    "reg_scale": 4,
    "up": 0.5,
}


def _card(state: dict[str, Tensor], source: Path, names: list[str] | None, **settings: Any) -> ModelCard:
    if "decoder.select.score.bias" not in state:
        raise MarinedetError(f"{source} does not hold D-FINE or DEIM weights.")
    classes = foreign.class_count(state)
    if names is None:
        names = COCO_NAMES if classes == len(COCO_NAMES) else [str(index) for index in range(classes)]
        log.info("%s stores no class names: using %s.", source, "COCO's" if names is COCO_NAMES else "their numbers")
    log.info(
        "%s is stretched to 640x640, as the published models are. Give imgsz= if it was trained otherwise.", source
    )
    provenance = {"imported_from": source.name}
    return ModelCard(foreign.architecture_of(state), tuple(names), 640, "stretch", settings, provenance)


def _read_checkpoint(path: Path, activation: str | None) -> tuple[dict[str, Tensor], ModelCard]:
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
        state = foreign.from_official(content["ema"]["module"] if content.get("ema") else content.get("model", content))
    except Exception as error:  # a damaged pickle can raise anything
        raise MarinedetError(
            f"{path} is not a D-FINE or DEIM checkpoint: it is damaged, or holds more than plain tensors, "
            "and loading such a file could run code."
        ) from error
    return state, _card(state, path, None, queries=300, activation=activation)


def _read_transformers(folder: Path) -> tuple[dict[str, Tensor], ModelCard]:
    try:
        config = json.loads((folder / "config.json").read_bytes())
        for key, value in FIXED_CONFIG.items():
            if config.get(key, value) != value:
                raise MarinedetError(f"{folder} has {key}={config[key]}, and only models with {value} can be loaded.")
        state = foreign.from_transformers(load_file(folder / "model.safetensors"))
        labels = config.get("id2label", {"0": "LABEL_0", "1": "LABEL_1"})  # transformers omits its default
        names = [str(labels[str(index)]) for index in range(len(labels))]
    except (ValueError, KeyError, AttributeError, SafetensorError) as error:
        raise MarinedetError(f"{folder} holds a damaged transformers model: {error}.") from error
    card = _card(state, folder, names, queries=config.get("num_queries", 300), activation="relu")
    points = config.get("decoder_n_points", 4)
    levels = len(foreign.POINTS[card.architecture])
    if tuple([points] * levels if isinstance(points, int) else points) != foreign.POINTS[card.architecture]:
        raise MarinedetError(f"{folder} has decoder_n_points={points}. Of D-FINE's sizes, only N and S can be loaded.")
    return state, card


def convert(source: Path, activation: str | None, target: Path) -> None:
    state, card = _read_transformers(source) if source.is_dir() else _read_checkpoint(source, activation)
    save_weights(target, filled(card, state, source), card)
