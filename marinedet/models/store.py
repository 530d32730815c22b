"""From whatever `model=` names to a marinedet weights file. Only a first conversion imports torch."""

import re
import shutil
from pathlib import Path

from marinedet.card import FORMAT_VERSION, METADATA_KEY, read_metadata
from marinedet.errors import MarinedetError, did_you_mean
from marinedet.files import cache_folder, fingerprint
from marinedet.models.zoo import ARCHITECTURES

PUBLISHED = {f"{name}-coco": entry.published for name, entry in ARCHITECTURES.items() if entry.published}
CHECKPOINT_SUFFIXES = (".pth", ".pt")


def _converted(source: Path, activation: str | None) -> Path:
    """`source` is an official checkpoint or a transformers folder."""
    files = [source / "config.json", source / "model.safetensors"] if source.is_dir() else [source]
    if missing := [file.name for file in files if not file.is_file()]:
        raise MarinedetError(f"{source} is not a transformers model: it has no {missing[0]}.")
    key = fingerprint(*(file.read_bytes() for file in files), f"{activation} {FORMAT_VERSION}")
    target = cache_folder() / "converted" / f"{key}.safetensors"
    if not target.exists():
        from marinedet.models.importers import convert

        convert(source, activation, target)
    return target


def _from_hub(hub_id: str, advice: str) -> Path:
    from marinedet.models.download import download, download_folder

    try:
        return _converted(download(hub_id), None)
    except MarinedetError as error:
        shutil.rmtree(download_folder(hub_id), ignore_errors=True)  # it may be a ship's Wi-Fi login page
        raise MarinedetError(f"{error} {advice}") from error


def _looks_like_hub_id(model: str) -> bool:
    """A mistyped local path must not be sent to the hub."""
    return (
        re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model, re.ASCII) is not None
        and not Path(model).parent.exists()
        and not model.endswith((".safetensors", ".onnx", ".engine", ".yaml", *CHECKPOINT_SUFFIXES))
    )


def local_weights(model: str, activation: str | None = None) -> Path:
    path = Path(model).expanduser()
    if path.is_file() and path.suffix in CHECKPOINT_SUFFIXES:
        if activation is None:
            raise MarinedetError(
                f"{model} does not say which activation it was trained with, and the wrong one gives wrong boxes. "
                "Add activation=relu if it is from D-FINE, or activation=silu if it is from DEIM."
            )
        return _converted(path, activation)
    if activation is not None:
        raise MarinedetError(f"activation= is only for official .pth files, and {model} is not one. Leave it out.")
    if model in PUBLISHED:
        advice = (
            f"Fetch {PUBLISHED[model].official_url} elsewhere and give that local file as model=FILE activation=relu, "
            "or train from scratch with pretrained=False."
        )
        return _from_hub(PUBLISHED[model].hub_id, advice)
    if model in ARCHITECTURES:
        other = f"use {model}-coco" if ARCHITECTURES[model].published else f"run marinedet train model={model}"
        raise MarinedetError(f"{model} is an architecture with no weights. Give trained weights, or {other}.")
    if path.is_dir():
        best = path / "weights" / "best.safetensors"
        return best if best.is_file() else _converted(path, None)
    if path.is_file():
        is_foreign = METADATA_KEY not in read_metadata(path) and path.name == "model.safetensors"
        return _converted(path.parent, None) if is_foreign else path
    if _looks_like_hub_id(model):
        return _from_hub(model, "It is not a local path either.")
    raise MarinedetError(
        f"There is no model {model}. Give a file's path. {did_you_mean(model, [*ARCHITECTURES, *PUBLISHED])}"
    )
