"""The peers' side of each row. It runs in their own environment."""

import os
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from stopwatch import seconds_per_call, serve

CORES = int(os.environ["OMP_NUM_THREADS"])


def use_all_cores() -> None:
    from ultralytics.utils import torch_utils

    torch_utils.NUM_THREADS = CORES  # it would leave one idle


def yolo_command(words: list[str]) -> None:
    sys.argv = ["yolo", *words]  # read on import
    from ultralytics.cfg import entrypoint

    use_all_cores()
    entrypoint()


def train(model: str, data: str, folder: str, **length: float) -> dict[str, float]:
    """From scratch at 256 px, with Ultralytics' defaults. Seconds are those of the whole call."""
    began = time.perf_counter()
    from ultralytics import YOLO

    use_all_cores()
    where = {"project": str(Path(folder).parent), "name": Path(folder).name, "exist_ok": True}
    result = YOLO(f"{model}.yaml").train(
        data=data, imgsz=256, pretrained=False, cache=True, plots=False, **where, **length
    )
    return {"mAP": result.box.map, "seconds": time.perf_counter() - began}


def export(weights: str, data: str, int8: bool) -> str:
    from ultralytics import YOLO

    precision = {"quantize": 8, "data": data, "fraction": 0.3} if int8 else {}
    return str(YOLO(weights).export(format="openvino", imgsz=(384, 640), **precision))


def frame_to_boxes(model: str, frame: str) -> float:
    from ultralytics import YOLO

    use_all_cores()
    detector, image = YOLO(model, task="detect"), cv2.imread(frame)
    return seconds_per_call(lambda _: detector.predict(image, imgsz=(384, 640), verbose=False), 150, 10)


def training_step(bfloat16: bool) -> float:
    import torch

    sys.path.append(str(Path(__file__).parents[2] / "tests"))
    from peer import transformers_config
    from transformers import DFineForObjectDetection

    model = DFineForObjectDetection(transformers_config("dfine-n", queries=300)).train()
    optimiser, images = torch.optim.AdamW(model.parameters(), 1e-4), torch.rand(8, 3, 640, 640)
    labels = [{"class_labels": torch.arange(3), "boxes": 0.2 + 0.4 * torch.rand(3, 4)} for _ in images]

    def step(_: int) -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            loss = model(pixel_values=images, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimiser.step()
        optimiser.zero_grad()

    return seconds_per_call(step, 4, 1)


def weather(frame: str) -> dict[str, float]:
    import albumentations as a

    cv2.setNumThreads(1)
    image = cv2.resize(cv2.imread(frame), (640, 640))
    dark = [a.RandomGamma((180, 300), p=1), a.RandomBrightnessContrast((-0.2, 0), (-0.7, -0.4), p=1), a.ISONoise(p=1)]
    parts = {"fog": [a.RandomFog(p=1)], "rain": [a.RandomRain(p=1)], "lowlight": dark}
    transforms = {name: a.Compose(steps, seed=0) for name, steps in parts.items()}
    return {name: seconds_per_call(lambda _, t=t: t(image=image), 20, 2) for name, t in transforms.items()}


def loader(data: str, images: int) -> float:
    """Seconds per image of its training loader at its defaults, which make a mosaic of every one."""
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset
    from ultralytics.data.utils import check_det_dataset

    cv2.setNumThreads(1)
    described = check_det_dataset(data)
    dataset = build_yolo_dataset(get_cfg(overrides={"imgsz": 640}), described["train"], 16, described)
    order = np.random.default_rng(0).permutation(len(dataset))
    return (
        seconds_per_call(
            lambda n: dataset.collate_fn([dataset[i] for i in order[16 * n : 16 * n + 16]]), images // 16, 8
        )
        / 16
    )


if __name__ == "__main__":
    serve(globals())
