"""Trains gddet-sea and dfine-n-sea. Stop it at any time: run again, it goes on where it was."""

import argparse
import os
import sys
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
    "gddet-sea": "adapt model={teacher} source={data} imgsz=352,512 epochs=10 lr0=0.0007 cooldown=0.2,1 val_period=1",
    "dfine-n-sea": "distill stage=weather teacher={teacher} student={dfine-base} queries=100 data={data} "
    "imgsz=352,512 epochs=12 clear_share=0.35 optimizer=muon lr0=0.002 weight_decay=0.05 backbone_lr=1 cooldown=0.2,1",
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


def words_of(step: str, project: Path) -> list[str]:
    """The step's verb and options."""
    places = {"data": project / "sea.yaml"} | {name: last_weights(project, name) for name in STEPS}
    words = [word.format_map(places) for word in f"{STEPS[step]} {COMMON}".split()]
    return [*words, f"project={project}", f"name={step}", "exist_ok=True"]


def run_step(step: str, project: Path, overrides: list[str]) -> int:
    verb, *words = words_of(step, project)
    if (project / step / "args.yaml").exists():
        return run_verb(verb, [f"resume={project / step}"])
    return run_verb(verb, list({word.split("=")[0]: word for word in words + overrides}.values()))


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
