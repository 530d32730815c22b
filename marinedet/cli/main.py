"""The `marinedet` command. A verb's code is imported only once its options are known to be good."""

import io
import os
import sys
from dataclasses import fields
from pkgutil import resolve_name

import typer

from marinedet import __version__
from marinedet.cli.arguments import parse_arguments
from marinedet.cli.console import complain, print_table, reporting, say
from marinedet.errors import MarinedetError
from marinedet.options import parsers
from marinedet.options.data import DataOptions
from marinedet.options.declare import Options, describe, given_options
from marinedet.options.deploy import BenchOptions, ExportOptions
from marinedet.options.inference import PredictOptions, ValOptions
from marinedet.options.training import AdaptOptions, DistillOptions, TrainOptions

VERBS: dict[str, tuple[type[Options], str]] = {
    "train": (TrainOptions, "Train a detector on labelled images."),
    "distill": (DistillOptions, "Turn a clear-weather teacher into a small student that holds up in bad weather."),
    "adapt": (AdaptOptions, "Adapt a detector to fog or a new camera from a few images, labelled or not."),
    "val": (ValOptions, "Score a model on a dataset, in clear and in simulated weather."),
    "predict": (PredictOptions, "Detect objects in images, video, a webcam or a network stream."),
    "export": (ExportOptions, "Export a model to ONNX, OpenVINO or TensorRT, and check it."),
    "bench": (BenchOptions, "Time models and formats on this computer."),
    "data": (DataOptions, "Check a dataset, or copy it to another format."),
}
INTERRUPTED, BROKEN_PIPE = 130, 141

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
def _top(version: bool = typer.Option(False, "--version", help="Show the version and exit.")) -> None:
    """Small, fast detectors for boats and drones in bad weather.

    Write marinedet VERB key=value ..., or marinedet VERB --help for its options.
    """
    if version:
        say(__version__)
        raise typer.Exit


def _run(verb: str, words: list[str]) -> None:
    kind, summary = VERBS[verb]
    if {"-h", "--help"} & set(words):
        rows = describe(kind)
        print_table(f"marinedet {verb} key=value ...\n{summary}", ["Key", "Default", "Meaning"], rows, text_columns=3)
        return
    switches = [
        f.name
        for f in fields(kind)
        if f.metadata["parse"] in (parsers.flag, parsers.flag_or_text, parsers.flag_or_stdout)
    ]
    values = parse_arguments(words, [declared.name for declared in fields(kind)], switches)
    given_options(kind, values)
    with reporting():
        resolve_name(f"marinedet.cli.{verb}:run")(values)


def _command(context: typer.Context) -> None:
    try:
        _run(str(context.info_name), context.args)
    except MarinedetError as error:
        complain(str(error))
        raise typer.Exit(1) from None
    except ModuleNotFoundError as error:  # as on a boat's small install
        complain(f"This needs the package '{error.name}', which is not installed. Install marinedet without --no-deps.")
        raise typer.Exit(1) from None
    except BrokenPipeError:  # the reader has had enough, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(BROKEN_PIPE) from None
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        raise typer.Exit(INTERRUPTED) from None


for _verb, (_, _summary) in VERBS.items():
    _settings = {"allow_extra_args": True, "ignore_unknown_options": True}
    app.command(_verb, help=_summary, context_settings=_settings, add_help_option=False)(_command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe's encoding may lack a letter of a class's name
    app(prog_name="marinedet")
