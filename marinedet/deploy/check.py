"""Comparing an export with the model that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from marinedet.backends.agreement import Agreement
from marinedet.backends.base import Backend, Outputs
from marinedet.backends.form import Precision
from marinedet.card import ModelCard
from marinedet.data.demo import sample_scenes
from marinedet.data.records import Dataset, Record
from marinedet.errors import MarinedetError
from marinedet.evaluation.classes import CommonClasses
from marinedet.evaluation.scan import mean_precisions
from marinedet.inference.pipeline import Pipeline, Prepared
from marinedet.media.images import BadImageError, read_image

PROBES = 8
MOST_IMAGES = 1000
MAP_LIMITS = {"fp32": 0.001, "fp16": 0.005, "int8": 0.01}  # that may be lost in any one weather


class RefusedError(MarinedetError):
    """An export that does not give its source's answers."""


@dataclass(frozen=True)
class Exam:
    """A dataset's val images, under the classes that it shares with a model."""

    records: Sequence[Record]
    common: CommonClasses
    weathers: Sequence[str]

    @classmethod
    def of(cls, dataset: Dataset, card: ModelCard, weathers: Sequence[str]) -> "Exam":
        common = CommonClasses.of(dict(enumerate(card.names)), dataset, card.provenance.get("single_cls", False))
        everything = dataset.split("val" if "val" in dataset.splits else "test")
        records = [common.record(record) for record in everything[:: -(-len(everything) // MOST_IMAGES)]]
        if not any(len(record.objects()[1]) for record in records):
            raise MarinedetError(f"The val images of {dataset.name} have no objects of the model's classes.")
        return cls(records, common, ("clear", *weathers))

    def scores(self, pipeline: Pipeline) -> dict[str, float]:
        return {name: mean_precisions(pipeline, self.records, name, self.common)["mAP"] for name in self.weathers}

    def pictures(self) -> list[np.ndarray]:
        pictures = []
        for record in self.records[:: max(1, len(self.records) // PROBES)][:PROBES]:
            try:
                pictures.append(read_image(record.path))
            except BadImageError:
                continue  # scoring names it
        return pictures


@dataclass(frozen=True)
class Verdict:
    agreement: Agreement
    scores: dict[str, float]  # mAP by weather; empty without data
    source_scores: dict[str, float]


class Checker:
    """The source's answers are worked out once, however many exports are checked against them."""

    def __init__(self, source: Pipeline, exam: Exam | None) -> None:
        self.source, self._exam = source, exam
        pictures = (exam.pictures() if exam else []) or sample_scenes(PROBES, 960, 540)
        pictures[-1] = np.ascontiguousarray(np.rot90(pictures[-1]))  # a dynamic export must follow its input's shape
        self._probes: list[Prepared] = [source.prepare(picture)[:2] for picture in pictures]
        self._expected = list(source.infer(self._probes))

    @cached_property
    def source_scores(self) -> dict[str, float]:
        return self._exam.scores(self.source) if self._exam else {}

    def probe(self) -> tuple[np.ndarray, Outputs]:
        """The input that the source is surest of, and its answer."""
        inputs = (view.pixels for views in self._probes for view in views)
        return max(zip(inputs, self._expected, strict=True), key=lambda pair: pair[1][0].max())

    def check(self, backend: Backend, precision: Precision) -> Verdict:
        pipeline = replace(self.source, backend=backend)
        long_side = max(max(view.pixels.shape) for views in self._probes for view in views)
        agreement = Agreement.of(self._expected, list(pipeline.infer(self._probes)), long_side)
        if fault := agreement.fault(precision):
            raise RefusedError(f"In {backend.description}, {fault}.")
        scores, limit = self._exam.scores(pipeline) if self._exam else {}, MAP_LIMITS[precision]
        if any(self.source_scores[weather] - score > limit for weather, score in scores.items()):
            changes = (f"{name} {100 * self.source_scores[name]:.2f} to {100 * x:.2f}" for name, x in scores.items())
            raise RefusedError(
                f"In {backend.description}, it loses more than {100 * limit:g} mAP point: {', '.join(changes)}."
            )
        return Verdict(agreement, scores, self.source_scores)
