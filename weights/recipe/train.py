"""Trains gddet-sea and dfine-n-sea. Stop it at any time: run again, it goes on where it was."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from marinedet.cli.verbs import run_verb
from marinedet.data.demo import write_demo
from marinedet.files import write_atomically

COMMON = "cfg=distant weather=fog:2,rain:2,lowlight:3,haze:1 warmup=0.02"
# Small canvases come first, as they are quicker. {name} stands for an earlier step's last weights.
STEPS = {
    "gddet-base": "train model=gddet data={data} imgsz=224,320 epochs=24 clear_share=0.6 lrf=0.2 cooldown=0.6,1 "
    "val_period=4 collage=0 mosaic=0.5 zoom_out=0.25 background=0.12",
    "dfine-base": "distill stage=weather teacher={gddet-base} student=dfine-n pretrained=False queries=100 data={data} "
    "imgsz=224,320 epochs=32 clear_share=0.5 lr0=0.005 lrf=0.2 cooldown=0.6,1 val_period=2",
    "teacher": "train model={gddet-base} data={data} imgsz=256,384 epochs=48 clear_share=0.4 lr0=0.002 lrf=0.1 "
    "cooldown=0.5,1 val_period=4",
    "gddet-sea": "adapt model={teacher} source={data} imgsz=352,512 epochs=10 lr0=0.001 cooldown=0.2,1 val_period=2 "
    "weather=fog:2,rain:4,lowlight:4,haze:1 target_weight=2 mmd_weight=0",
    "dfine-n-sea": "distill stage=weather teacher={teacher} student={dfine-base} queries=100 data={data} "
    "imgsz=352,512 epochs=8 clear_share=0.3 lr0=0.0024 cooldown=0.2,1 val_period=2 "
    "weather=fog:2,rain:4,lowlight:4,haze:1",
}


def last_weights(project: Path, step: str) -> Path:
    return project / step / "weights/last.safetensors"


def prepare(data: Path, project: Path) -> None:
    """Lay out what sea.yaml names."""
    project.mkdir(parents=True, exist_ok=True)
    draft = project / f".data-{os.getpid()}"  # another step may be reading, or starting too
    draft.symlink_to(data.resolve())
    draft.replace(project / "data")
    write_atomically(project / "sea.yaml", Path(__file__).with_name("sea.yaml").read_bytes())
    if not (project / "demo").exists():
        write_demo(project / "demo")


def words_of(step: str, project: Path, overrides: Sequence[str] = ()) -> list[str]:
    """The step's verb and options. Of two with one key, the later holds."""
    places = {"data": project / "sea.yaml"} | {name: last_weights(project, name) for name in STEPS}
    verb, *own = (word.format_map(places) for word in STEPS[step].split())
    words = [*COMMON.split(), *own, f"project={project}", f"name={step}", "exist_ok=True", *overrides]
    return [verb, *{word.split("=")[0]: word for word in words}.values()]


def run_step(step: str, project: Path, overrides: list[str]) -> int:
    verb, *words = words_of(step, project, overrides)
    return run_verb(verb, [f"resume={project / step}"] if (project / step / "args.yaml").exists() else words)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds boats, craft, outlines and the other sets")
    parser.add_argument("steps", nargs="*", default=list(STEPS), help=f"some of {', '.join(STEPS)}")
    parser.add_argument("--project", type=Path, default=Path("runs/sea"))
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="options for every new step")
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(STEPS):
        parser.error(f"there is no step {unknown.pop()}")
    prepare(arguments.data, arguments.project)
    for step in arguments.steps:
        if status := run_step(step, arguments.project, arguments.set):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
