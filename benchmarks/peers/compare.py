"""marinedet beside Ultralytics, transformers and albumentations, on the same files in one run.

    python benchmarks/peers/compare.py SHIPS FRAMES [ROW ...]

SHIPS is a YOLO dataset, and FRAMES one whose val images include 1080p frames. The peers are installed into an
environment of their own. The `accuracy` row trains the models that later rows run, so it must have been run once.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from marinedet.data.crops import every_tile
from marinedet.data.load import load_dataset
from marinedet.data.write import write_copy
from marinedet.deploy.hardware import hardware
from marinedet.threads import usable_cores

HERE, WORK = Path(__file__).resolve().parent, Path("runs/benchmark-peers").resolve()
PEERS = ["ultralytics", "transformers", "albumentations", "openvino", "nncf", "onnx"]
QUIET = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "NO_ALBUMENTATIONS_UPDATE": "1", "HF_HUB_OFFLINE": "1"}
QUIET |= {"OPENVINO_TELEMETRY_OPTOUT": "1", "NNCF_CI": "1", "YOLO_CONFIG_DIR": str(WORK)}
MODELS = {"dfine-n": 0.05, "gddet": 0.04}  # hours in which each reaches the target
TARGET_MAP, PEER_TIME = 0.49, 3  # the peer gets this many times as long as the slower of ours
FRAMES, ROUNDS = 150, 3
YOLO, OURS = str(WORK / "env/bin/yolo"), str(Path(sys.executable).with_name("marinedet"))
YOLO_WEIGHTS = WORK / "yolo11n/weights/best.pt"


def run(command: list[Any], cores: int | None = None, check: bool = True) -> str:
    """Without `cores`, as a user would type it."""
    environment = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"} | QUIET
    environment |= {"OMP_NUM_THREADS": str(cores)} if cores else {}
    done = subprocess.run(list(map(str, command)), cwd=WORK, env=environment, capture_output=True, text=True)
    if check and done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-3000:]}")
    return done.stdout


def call(side: str, function: str, cores: int | None = None, **arguments: Any) -> Any:
    python = sys.executable if side == "ours" else WORK / "env/bin/python"
    command = [python, HERE / f"{side}.py", function, json.dumps(arguments, default=str)]
    return json.loads(run(command, cores or usable_cores()).splitlines()[-1])


def in_turns(contestants: dict[str, Callable[[], Any]], whole_process: bool = True) -> dict[str, float]:
    """Median seconds, taken in turns so that a busy spell hits all alike. A whole process first warms its caches."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(ROUNDS + whole_process):
        for name, work in contestants.items():
            began, result = time.perf_counter(), work()
            seconds[name].append(time.perf_counter() - began if whole_process else result)
    return {name: median(times[whole_process:]) for name, times in seconds.items()}


def report(work: str, seconds: dict[str, float], ours: list[str]) -> None:
    def shown(value: float) -> str:
        return f"{value:.2f} s" if value >= 0.5 else f"{1000 * value:.{1 if value < 0.1 else 0}f} ms"

    for peer in (name for name in seconds if name not in ours):
        ratios = ", ".join(f"{name} {shown(seconds[name])}: **{seconds[peer] / seconds[name]:.1f}x**" for name in ours)
        print(f"| {work} | {peer} {shown(seconds[peer])} | {ratios} |", flush=True)


class Rows:
    def __init__(self, ships: Path, frames: Path) -> None:
        """The peers get copies, as Ultralytics writes into a dataset's folders."""
        self.ships, self.footage, self.frames = WORK / "ships/data.yaml", WORK / "footage/data.yaml", WORK / "frames"
        self.frame = self.frames / "000.jpg"
        if not self.frames.exists():
            dataset = load_dataset(str(frames))
            wide = [record for record in dataset.split("val") if (record.width, record.height) == (1920, 1080)]
            cuts = {"train": every_tile(wide * 20, None), "val": every_tile(wide, None)}
            write_copy(dataset, cuts, self.footage.parent, "yolo", {})
            shutil.copytree(ships, self.ships.parent)
            for path in (self.ships, self.footage):
                path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"path": str(path.parent)}))
            self.frames.mkdir()
            for number, record in zip(range(FRAMES), cycle(wide), strict=False):
                shutil.copy(record.path, self.frames / f"{number:03}.jpg")

    def accuracy(self) -> None:
        ours = {
            name: call("ours", "train", model=name, data=self.ships, folder=WORK / name, hours=h)
            for name, h in MODELS.items()
        }
        hours = PEER_TIME * max(result["seconds"] for result in ours.values()) / 3600
        theirs = call("theirs", "train", model="yolo11n", data=self.ships, folder=WORK / "yolo11n", time=hours)
        peer, *own = (
            f"{name}: {r['mAP']:.3f} in {r['seconds']:.0f} s" for name, r in ({"YOLO11n": theirs} | ours).items()
        )
        print(f"| From scratch to mAP {TARGET_MAP} | {peer} | {', '.join(own)} |", flush=True)

    def _commands(self, work: str, theirs: list[str], ours: list[str], exported: bool = False) -> None:
        words = [*theirs, f"model={YOLO_WEIGHTS}"]
        contestants = {
            "YOLO11n as typed": lambda: run([YOLO, *words]),
            "YOLO11n on all cores": lambda: call("theirs", "yolo_command", words=words),
        }
        if exported:
            export = call("theirs", "export", weights=YOLO_WEIGHTS, data=self.ships, int8=False)
            contestants["YOLO11n in OpenVINO"] = lambda: run([YOLO, *theirs, f"model={export}", "imgsz=384,640"])
        contestants |= {name: lambda name=name: run([OURS, *ours, f"model={WORK / name}"]) for name in MODELS}
        report(work, in_turns(contestants), list(MODELS))

    def folder(self) -> None:
        words = ["predict", f"source={self.frames}", "imgsz=640", "save=False"]
        self._commands(f"`predict`, {FRAMES} 1080p JPEGs", words, words, exported=True)

    def image(self) -> None:
        words = ["predict", f"source={self.frame}", "imgsz=640", "exist_ok=True"]
        self._commands("`predict`, one image", words, words)

    def val(self) -> None:
        words = ["val", f"data={self.ships}", "imgsz=640", "exist_ok=True"]
        self._commands("`val`, 198 images at 640", words, words)

    def help(self) -> None:
        for work, words in (("`--help`", ["--help"]), ("A mistyped key", ["train", "epoch=3"])):
            programs = {"yolo": YOLO, "marinedet": OURS}
            contestants = {name: lambda p=path, w=words: run([p, *w], check=False) for name, path in programs.items()}
            report(work, in_turns(contestants), ["marinedet"])

    def int8(self) -> None:
        exports = {}
        for name in ("yolo11n", "yolo26n", "yolo11s"):
            weights = WORK / name / "weights/best.pt"
            if not weights.exists():  # barely trained: fewer boxes can only make it quicker
                call("theirs", "train", model=name, data=self.ships, folder=WORK / name, epochs=1, fraction=0.2)
            done = list(weights.parent.glob("*int8_openvino_model"))
            exports[name] = (
                "theirs",
                done[0] if done else call("theirs", "export", weights=weights, data=self.ships, int8=True),
            )
        for name in MODELS:
            exports[name] = (
                "ours",
                call("ours", "export", weights=WORK / name, data=self.ships, output=WORK / f"{name}-int8"),
            )
        contestants = {
            name: lambda side=side, model=model: call(side, "frame_to_boxes", model=model, frame=self.frame)
            for name, (side, model) in exports.items()
        }
        report("INT8, 1080p frame to boxes", in_turns(contestants, whole_process=False), list(MODELS))

    def step(self) -> None:
        for name, bfloat16 in (("float32", False), ("bfloat16", True)):
            sides = {"transformers": "theirs", "marinedet": "ours"}
            seconds = {title: call(side, "training_step", bfloat16=bfloat16) for title, side in sides.items()}
            report(f"Training step, both in {name}", seconds, ["marinedet"])

    def weather(self) -> None:
        theirs, ours = (call(side, "weather", cores=1, frame=self.frame) for side in ("theirs", "ours"))
        for name in ours:
            report(
                f"{name}, 640x640, one core", {"albumentations": theirs[name], "marinedet": ours[name]}, ["marinedet"]
            )

    def loader(self) -> None:
        shared = {"cores": 1, "data": self.footage, "images": 320}
        seconds = {"Ultralytics, no weather": call("theirs", "loader", **shared)}
        ours = {
            "by default": call("ours", "loader", cache=True, **shared),
            "`cache=False`": call("ours", "loader", cache=False, **shared),
        }
        report("Loader, per image and core", seconds | ours, list(ours))


if __name__ == "__main__":
    every_row = ["accuracy", "folder", "image", "help", "int8", "step", "val", "weather", "loader"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ships", type=Path)
    parser.add_argument("frames", type=Path)
    parser.add_argument("rows", nargs="*", default=every_row, help=", ".join(every_row))
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    if not Path(YOLO).exists():
        run([sys.executable, "-m", "venv", "env"])
        run([WORK / "env/bin/pip", "install", "-q", *PEERS])
    rows = Rows(arguments.ships, arguments.frames)
    versions = [
        line for line in run([WORK / "env/bin/python", "-m", "pip", "freeze"]).split() if line.split("==")[0] in PEERS
    ]
    print(f"{hardware()}; {', '.join(versions)}\n\n| Work | Peer | marinedet |\n|---|---|---|", flush=True)
    for row in arguments.rows:
        getattr(rows, row)()
