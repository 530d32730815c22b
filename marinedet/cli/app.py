"""The command as a Typer application: the list of verbs, and what to say of an unknown one."""

import typer

from marinedet.cli.verbs import VERBS, run_verb

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _top() -> None:
    """Small, fast detectors for boats and drones in bad weather.

    Write marinedet VERB key=value ..., marinedet VERB --help for its options, or marinedet --version.
    """


def _command(context: typer.Context) -> None:
    raise typer.Exit(run_verb(str(context.info_name), context.args))


for _verb, (_, _summary) in VERBS.items():
    _settings = {"allow_extra_args": True, "ignore_unknown_options": True}
    app.command(_verb, short_help=_summary, context_settings=_settings, add_help_option=False)(_command)
