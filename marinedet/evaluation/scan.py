"""Running a detector over a dataset's images, under a weather."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from marinedet.data.records import Record
from marinedet.inference.pipeline import Candidates, Pipeline, Prepared
from marinedet.media.images import BadImageError, read_image
from marinedet.progress import log, tracked
from marinedet.threads import map_ahead, usable_cores
from marinedet.weather.mix import degrade

MAP_CONF = 0.001  # mAP ranks everything above this


def scan(pipeline: Pipeline, records: Sequence[Record], weather: str, batch: int) -> Iterator[tuple[int, Candidates]]:
    """Each record's index and candidates, in no fixed order. An unreadable image gives none."""

    def load(index: int) -> tuple[int, Prepared] | None:
        try:
            return index, pipeline.prepare(degrade(read_image(records[index].path), weather, records[index].key))
        except BadImageError as error:
            log.warning("%s Its objects count as missed.", error)
            return None

    by_size = sorted(range(len(records)), key=lambda n: pipeline.placement(records[n].width, records[n].height).canvas)
    loaded = filter(None, map_ahead(load, by_size, min(8, usable_cores() - 1)))
    done = 0
    with tracked(f"Validating: {weather}") as job:
        for _, same_size in groupby(loaded, key=lambda item: item[1][0].canvas):
            while chunk := list(islice(same_size, batch if pipeline.backend.batches else 1)):
                indices, inputs = zip(*chunk, strict=True)
                yield from zip(indices, pipeline.run(inputs), strict=True)
                done += len(chunk)
                job.report(done / len(records))
