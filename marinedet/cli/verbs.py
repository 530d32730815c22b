"""Running one verb. Its code is imported only once its options are known to be good."""

import os
import sys
from dataclasses import fields
from pkgutil import resolve_name

from marinedet.cli.arguments import parse_arguments
from marinedet.errors import MarinedetError
from marinedet.names import printable
from marinedet.options import parsers
from marinedet.options.declare import Options, describe, given_options

VERBS = {  # where each one's options are declared, and its summary
    "train": ("training:TrainOptions", "Train a detector on labelled images."),
    "distill": ("training:DistillOptions", "Turn a clear-weather teacher into a student that holds up in bad weather."),
    "adapt": ("training:AdaptOptions", "Adapt a detector to fog or a new camera from a few images, labelled or not."),
    "val": ("inference:ValOptions", "Score a model on a dataset, in clear and in simulated weather."),
    "predict": ("inference:PredictOptions", "Detect objects in images, video, a webcam or a network stream."),
    "export": ("deploy:ExportOptions", "Export a model to ONNX, OpenVINO or TensorRT, and check it."),
    "bench": ("deploy:BenchOptions", "Time models and formats on this computer."),
    "data": ("data:DataOptions", "Check a dataset, or copy it to another format."),
}
SWITCHES = (parsers.flag, parsers.flag_or_text, parsers.flag_or_stdout)
INTERRUPTED, BROKEN_PIPE = 130, 141


def options_of(verb: str) -> type[Options]:
    return resolve_name(f"marinedet.options.{VERBS[verb][0]}")


def _run(verb: str, words: list[str]) -> None:
    kind = options_of(verb)
    if {"-h", "--help"} & set(words):
        from marinedet.cli.console import print_table

        title = f"marinedet {verb} key=value ...\n{VERBS[verb][1]}"
        print_table(title, ["Key", "Default", "Meaning"], describe(kind), text_columns=3)
        return
    switches = [declared.name for declared in fields(kind) if declared.metadata["parse"] in SWITCHES]
    values = parse_arguments(words, [declared.name for declared in fields(kind)], switches)
    given_options(kind, values)
    with resolve_name("marinedet.cli.console:reporting")():
        resolve_name(f"marinedet.cli.{verb}:run")(values)


def run_verb(verb: str, words: list[str]) -> int:
    """The exit status."""
    try:
        _run(verb, words)
        return 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # the reader has had enough, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except MarinedetError as error:
        message = str(error)
    except ModuleNotFoundError as error:  # as on a boat's small install
        message = f"This needs the package '{error.name}', which is not installed. Install marinedet without --no-deps."
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    sys.stderr.write(f"Error: {printable(message)}\n")
    return 1
