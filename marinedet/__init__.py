"""Small, fast detectors for boats and drones in bad weather."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from marinedet.data.survey import survey
    from marinedet.deploy.bench import bench
    from marinedet.deploy.export import export
    from marinedet.errors import MarinedetError
    from marinedet.evaluation.val import val
    from marinedet.inference.detector import Detector
    from marinedet.inference.predict import predict
    from marinedet.inference.results import Boxes, Results
    from marinedet.media.frames import SourceEvent
    from marinedet.training.adapt import adapt
    from marinedet.training.distill import distill
    from marinedet.training.train import train

__version__ = "0.4.0"
__all__ = [
    "Boxes",
    "Detector",
    "MarinedetError",
    "Results",
    "SourceEvent",
    "adapt",
    "bench",
    "distill",
    "export",
    "predict",
    "survey",
    "train",
    "val",
]

# Imported on first use, so that predicting never pays for torch.
_HOMES = {
    "Boxes": "inference.results",
    "Results": "inference.results",
    "SourceEvent": "media.frames",
    "bench": "deploy.bench",
    "export": "deploy.export",
    "Detector": "inference.detector",
    "MarinedetError": "errors",
    "adapt": "training.adapt",
    "distill": "training.distill",
    "predict": "inference.predict",
    "survey": "data.survey",
    "train": "training.train",
    "val": "evaluation.val",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'marinedet' has no attribute {name!r}")
    return resolve_name(f"marinedet.{_HOMES[name]}:{name}")
