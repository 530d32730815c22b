"""Starting a training verb: afresh or resumed, in one process or several."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from marinedet.options.declare import given_options
from marinedet.options.training import LoopOptions
from marinedet.training.runs import run_to_resume
from marinedet.training.team import Team, run_as_team, under_torchrun

Result = TypeVar("Result")
Work = Callable[[dict[str, Any], Path | None, Team], Result]  # the given options, and the folder if resuming


def _in_process(verb: str, kind: type[LoopOptions], work: Work[Result], given: dict[str, Any], team: Team) -> Result:
    if not given.get("resume"):
        return work(given, None, team)
    folder, saved = team.from_leader(lambda: run_to_resume(verb, kind, given))
    return work(saved, folder, team)


def launch(verb: str, kind: type[LoopOptions], work: Work[Result], values: dict[str, Any]) -> Result:
    """Run a verb's `work` once on each device."""
    given = given_options(kind, values)
    devices = given.get("device")
    if given.get("resume") and devices is None and not under_torchrun():
        devices = run_to_resume(verb, kind, given)[1].get("device")
    return run_as_team(partial(_in_process, verb, kind, work, given), devices)
