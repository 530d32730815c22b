"""The model card: all that is needed to rebuild and run a model. It travels inside every weights file."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from safetensors import SafetensorError, safe_open

from marinedet.errors import MarinedetError

FORMAT_VERSION = 3  # version 1 has no tile, and version 2 no conf or iou
METADATA_KEY = "marinedet"

ImageSize = int | tuple[int, int]  # the long side, or (height, width)
ResizeMode = Literal["fit", "stretch"]  # keep the aspect ratio, or not


@dataclass(frozen=True)
class ModelCard:
    architecture: str
    names: tuple[str, ...]
    imgsz: ImageSize = 640
    resize: ResizeMode = "fit"
    settings: dict[str, Any] = field(default_factory=dict)  # the architecture's own, such as the query count
    provenance: dict[str, Any] = field(default_factory=dict)
    tile: int | None = None  # the side of the tiles that it was trained on, at the images' own scale
    conf: float = 0.25  # the defaults of the options of these names
    iou: float = 0.7

    def tile_for(self, asked: int | None) -> int | None:
        """The side that `tile=` means for this model: None follows the card, and 0 is no tiles."""
        return (self.tile if asked is None else asked) or None

    def noting(self, **facts: Any) -> "ModelCard":
        """With these added to its provenance."""
        return replace(self, provenance=self.provenance | facts)

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str, origin: Path) -> "ModelCard":
        try:
            fields = json.loads(text)
            version = fields.pop("format_version")
            if version > FORMAT_VERSION:
                raise MarinedetError(
                    f"{origin} has format version {version}, and this marinedet reads up to {FORMAT_VERSION}. "
                    "Upgrade marinedet."
                )
            fields |= {key: tuple(value) for key, value in fields.items() if isinstance(value, list)}
            return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise MarinedetError(f"The model card in {origin} is damaged: {error}.") from error


def read_metadata(path: Path) -> dict[str, str]:
    """The text entries of a safetensors file, without reading its tensors."""
    try:
        with safe_open(path, framework="numpy") as file:
            return file.metadata() or {}
    except (SafetensorError, OSError) as error:
        raise MarinedetError(f"{path} is not a whole safetensors file: {error}.") from error


def read_card(path: Path) -> ModelCard:
    metadata = read_metadata(path)
    if METADATA_KEY not in metadata:
        raise MarinedetError(
            f"{path} has no marinedet model card. Give a run's weights/best.safetensors, "
            "or for a transformers model the folder that holds its config.json."
        )
    return ModelCard.from_json(metadata[METADATA_KEY], path)
