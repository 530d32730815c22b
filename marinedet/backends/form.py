"""The form in which a model was exported. It is kept in the card's provenance, under "export"."""

from dataclasses import dataclass
from typing import Literal

from marinedet.card import ModelCard

Precision = Literal["fp32", "fp16", "int8"]
CARD_FILE = "marinedet.json"  # in an OpenVINO folder
IR_FILES = ("model.xml", "model.bin")


@dataclass(frozen=True)
class Form:
    format: str
    precision: Precision
    size: tuple[int, int]  # (H, W); if dynamic, the one that it was tuned for
    batch: int  # if dynamic, the most
    dynamic: bool

    @classmethod
    def of(cls, card: ModelCard) -> "Form":
        saved = card.provenance["export"]
        return cls(saved["format"], saved["precision"], tuple(saved["size"]), saved["batch"], saved["dynamic"])

    @property
    def fixed_size(self) -> tuple[int, int] | None:
        return None if self.dynamic else self.size

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.batch, 3, *self.size
