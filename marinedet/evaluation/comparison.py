"""One model's row in a comparison: its size, its speed here, and its accuracy under each weather."""

from dataclasses import dataclass
from typing import Any

from marinedet.evaluation.latency import median_latency
from marinedet.evaluation.val import val
from marinedet.inference.detector import Detector


@dataclass(frozen=True)
class Standing:
    architecture: str
    parameters: int
    gflops: float
    latency_ms: float
    timed_on: str
    scores: dict[str, dict[str, float]]  # weather -> mAP, mAP50 and mAP75


def standing(**options: Any) -> Standing:
    """Takes the options of `marinedet val`, and leaves its files."""
    result = val(**options)
    detector = Detector(options["model"], device=options.get("device"))
    backend, (width, height) = detector.pipeline.backend, result.input_size
    return Standing(
        detector.card.architecture,
        result.parameters,
        result.gflops,
        median_latency(backend, width, height),
        f"{backend.description} at {width}x{height}",
        {weather: {key: row[key] for key in ("mAP", "mAP50", "mAP75")} for weather, row in result.metrics.items()},
    )
