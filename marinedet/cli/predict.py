"""marinedet predict"""

import sys
from contextlib import redirect_stdout

from marinedet.cli.console import print_table, say
from marinedet.errors import MarinedetError
from marinedet.inference.predict import predict
from marinedet.names import listed
from marinedet.options.declare import given_options
from marinedet.options.inference import PredictOptions


def run(values: dict[str, str]) -> None:
    result = predict(**values)
    piping = given_options(PredictOptions, values).get("save_json") == "stdout"
    with redirect_stdout(sys.stderr if piping else sys.stdout):
        title = f"{result.counts.total()} detections in {result.images} images, in {result.seconds:.1f} s"
        if result.counts:
            print_table(title, ["Class", "Detections"], result.counts.most_common())
        else:
            say(title)
        if result.dropped or result.losses:
            say(f"{result.dropped} frames were dropped to stay live, and the source was lost {result.losses} times.")
        if result.folder:
            say(f"Saved to {result.folder}")
    if result.failed:
        raise MarinedetError(f"{len(result.failed)} files could not be read: {listed(list(map(str, result.failed)))}.")
