"""marinedet's side of each row that is not a whole command."""

import time
from pathlib import Path

import cv2
import numpy as np
from stopwatch import seconds_per_call, serve

import marinedet
from marinedet.process import keep_freed_memory


def train(model: str, data: str, folder: str, hours: float) -> dict[str, float]:
    began = time.perf_counter()
    where = {"project": Path(folder).parent, "name": Path(folder).name, "exist_ok": True}
    run = marinedet.train(model=model, data=data, imgsz=256, pretrained=False, time=hours, plots=False, **where)
    return {"mAP": run.metrics["mAP"], "seconds": time.perf_counter() - began}


def export(weights: str, data: str, output: str) -> str:
    """The check by mAP has its own benchmark; at 640 px, a model trained at 256 has little of it to check."""
    from marinedet.backends.loading import StoredModel
    from marinedet.data.load import load_dataset
    from marinedet.deploy.export import Exporter
    from marinedet.options.deploy import ExportOptions

    exporter = Exporter(StoredModel(weights), ExportOptions(imgsz=(384, 640)), load_dataset(data), scored=False)
    return str(exporter.export("openvino", "int8", Path(output)).path)


def frame_to_boxes(model: str, frame: str) -> float:
    detector, image = marinedet.Detector(model), cv2.imread(frame)
    return seconds_per_call(lambda _: detector(image), 150, 10)


def training_step(
    bfloat16: bool, device: str = "cpu", model: str = "dfine-n", steps: int = 4, **options: object
) -> float:
    """The loop's own step, with the moving average that the peer's lacks."""
    import torch

    from marinedet.card import ModelCard
    from marinedet.models.network import Targets
    from marinedet.models.zoo import build
    from marinedet.options.training import LoopOptions
    from marinedet.training.loader import Batch
    from marinedet.training.loop import Loop, Stage
    from marinedet.training.objective import Supervised
    from marinedet.training.team import Team

    keep_freed_memory()
    chosen = LoopOptions(**{"batch": 8, "amp": bfloat16, "denoising": 100, "lr0": 1e-4} | options)
    card, corners = ModelCard(model, ("a", "b", "c")), 100 + 200 * torch.rand(chosen.batch, 3, 2)
    targets = Targets(
        torch.cat([corners, corners + 200], 2), torch.arange(3).repeat(chosen.batch, 1), [3] * chosen.batch
    )
    batch = Batch(torch.randint(0, 255, (1, chosen.batch, 640, 640, 3), dtype=torch.uint8), targets)
    loader = type("OneBatch", (), {"steps_per_epoch": 1000})()
    stage = Stage("", Path("nowhere"), Supervised(build(card), chosen, False), card, loader, None, chosen, "")
    loop = Loop(stage, Team(torch.device(device)), time.monotonic())
    return seconds_per_call(lambda _: loop.learn(batch), steps, 2)


def weather(frame: str) -> dict[str, float]:
    from marinedet.weather.mix import WeatherMix

    cv2.setNumThreads(1)
    image, rng = cv2.resize(cv2.imread(frame), (640, 640)), np.random.default_rng(0)
    mixes = {name: WeatherMix({name: 1}, clear=0) for name in ("fog", "rain", "lowlight")}
    return {name: seconds_per_call(lambda _, mix=mix: mix(image, rng), 200, 5) for name, mix in mixes.items()}


def loader(data: str, images: int, cache: bool) -> float:
    """Seconds per image with a mosaic and weather on each: from the files or, with the cache, in epoch 2."""
    import torch

    from marinedet.data.load import load_dataset
    from marinedet.options.parsers import PAPER_MIX
    from marinedet.options.training import LoopOptions
    from marinedet.training.augment import Chances
    from marinedet.training.loader import Loader
    from marinedet.training.team import Team
    from marinedet.weather.mix import WeatherMix

    cv2.setNumThreads(1)
    keep_freed_memory()  # as the training loop does
    options, records = LoopOptions(cache=cache), load_dataset(data).split("train")
    batches = Loader(records, options, Team(torch.device("cpu")), WeatherMix(PAPER_MIX, options.clear_share))
    chances = Chances(mosaic=1, photometric=options.photometric, fliplr=options.fliplr)
    warm_up = batches.steps_per_epoch if cache else 8
    return seconds_per_call(lambda step: batches.batch(step, chances), images // 16, warm_up) / 16


if __name__ == "__main__":
    serve(globals())
