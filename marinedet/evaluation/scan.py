"""Running a detector over a dataset's images, under a weather."""

from collections.abc import Iterator, Sequence
from itertools import islice

from marinedet.data.records import Record
from marinedet.evaluation.classes import CommonClasses
from marinedet.evaluation.coco import coco_scores
from marinedet.inference.candidates import Candidates
from marinedet.inference.pipeline import MAP_CONF, Pipeline, Prepared
from marinedet.inference.results import Boxes
from marinedet.media.images import BadImageError, read_image
from marinedet.options.inference import DetectorOptions
from marinedet.progress import log, tracked
from marinedet.threads import map_ahead, usable_cores
from marinedet.weather.mix import degrade


def scan(
    pipeline: Pipeline, records: Sequence[Record], weather: str, floor: float = MAP_CONF
) -> Iterator[tuple[int, Candidates]]:
    """Each record's index and candidates, in no fixed order. An unreadable image gives none."""

    def load(index: int) -> tuple[int, Prepared] | None:
        try:
            return index, pipeline.prepare(degrade(read_image(records[index].path), weather, records[index].key))
        except BadImageError as error:
            log.warning("%s Its objects count as missed.", error)
            return None

    by_size = sorted(range(len(records)), key=lambda n: pipeline.placement(records[n].width, records[n].height).canvas)
    loaded = filter(None, map_ahead(load, by_size, min(8, usable_cores() - 1)))
    pipeline, done = pipeline.for_pictures(len(records)), 0

    def run(chunk: list[tuple[int, Prepared]]) -> list[tuple[int, Candidates]]:
        indices, inputs = zip(*chunk, strict=True)
        return list(zip(indices, pipeline.run(inputs, floor), strict=True))

    chunks = iter(lambda: list(islice(loaded, 1 if pipeline.tile else pipeline.backend.batch)), [])
    with tracked(f"Validating: {weather}") as job:
        for found in map_ahead(run, chunks, pipeline.backend.lanes):
            yield from found
            done += len(found)
            job.report(done / len(records))


def mean_precisions(
    pipeline: Pipeline, records: Sequence[Record], weather: str, common: CommonClasses | None = None
) -> dict[str, float]:
    """mAP, mAP50 and mAP75, as val gives them by default. Without `common`, the records have the model's classes."""
    found, defaults = [Boxes.none()] * len(records), DetectorOptions()
    for index, candidates in scan(pipeline, records, weather):
        candidates = common.candidates(candidates) if common else candidates
        found[index] = candidates.ranking(MAP_CONF, pipeline.card.iou, defaults.max_det)
    scores = coco_scores(records, found, len((common or pipeline.card).names), sizes=False).by_threshold()
    return {key: scores[key] or 0.0 for key in ("mAP", "mAP50", "mAP75")}
