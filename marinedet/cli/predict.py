"""marinedet predict"""

from marinedet.cli.console import print_table, say
from marinedet.errors import MarinedetError
from marinedet.inference.predict import predict
from marinedet.names import listed


def run(values: dict[str, str]) -> None:
    result = predict(**values)
    title = f"{result.counts.total()} detections in {result.images} images, in {result.seconds:.1f} s"
    if result.counts:
        print_table(title, ["Class", "Detections"], result.counts.most_common())
    else:
        say(title)
    if result.folder:
        say(f"Saved to {result.folder}")
    if result.failed:
        raise MarinedetError(f"{len(result.failed)} files could not be read: {listed(list(map(str, result.failed)))}.")
