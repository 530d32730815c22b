"""The options of the data verb."""

from dataclasses import dataclass
from pathlib import Path

from marinedet.options import parsers as p
from marinedet.options.declare import option
from marinedet.options.inference import DATA_HELP, OutputOptions


@dataclass(frozen=True)
class DataOptions(OutputOptions):
    data: str = option("demo", p.text, DATA_HELP)
    output: Path | None = option(None, p.path, "New folder to write a copy to")
    format: str = option("yolo", p.choice("yolo", "coco", "voc"), "The copy's format: yolo, coco or voc")
    split: str | None = option(None, p.choice("train", "val", "test"), "Copy only train, val or test", "all")
    weather: dict[str, float] = option(
        {}, p.picture_shares, "The copy's weather: one, or shares such as clear:1,haze:2"
    )
    tile: int | None = option(None, p.number(32, whole=True), "Cut the copy into overlapping crops of this side")
