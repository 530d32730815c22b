"""A run's folder and its args.yaml: starting one, and finding one again to resume."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from shlex import quote
from typing import Any

import yaml

from marinedet.errors import MarinedetError
from marinedet.files import new_run_folder, write_atomically
from marinedet.options.declare import given_options
from marinedet.options.training import LoopOptions
from marinedet.progress import log
from marinedet.training.state import STATE_FILE, read_state

ARGS_FILE = "args.yaml"
MAY_CHANGE = ("device", "workers", "cache", "compile", "plots")  # on resuming
LOCATES = ("resume", "project", "name", "exist_ok", "cfg")


def start_run(verb: str, options: LoopOptions) -> Path:
    """A folder whose args.yaml holds every option as settled, and so works as a cfg= file."""
    folder = new_run_folder(options.project, options.name or verb, options.exist_ok)
    for stale in (*folder.glob(STATE_FILE), *folder.glob(f"*/{STATE_FILE}")):
        stale.unlink()
    values = {field.name: getattr(options, field.name) for field in fields(options) if field.name not in LOCATES}
    text = yaml.safe_dump(values, sort_keys=False, default_flow_style=None, allow_unicode=True)
    write_atomically(folder / ARGS_FILE, f"# marinedet {verb}\n{text}".encode())
    return folder


def _is_run_of(verb: str, folder: Path) -> bool:
    args = folder / ARGS_FILE
    return args.is_file() and args.read_bytes().split(b"\n")[0].strip() == f"# marinedet {verb}".encode()


def _is_finished(folder: Path) -> bool:
    state = read_state(folder)
    return state is not None and state.finished


def _find_run(verb: str, given: dict[str, Any]) -> Path:
    project = given.get("project", LoopOptions().project)
    named = given["resume"] if isinstance(given["resume"], str) else None
    if named is None and given.get("model", "").endswith("last.safetensors"):
        named = given.pop("model")  # as Ultralytics spells it
    if named is not None or "name" in given:
        place = Path(named).expanduser() if named else project / given["name"]
        folder = place if place.is_dir() else place.parent.parent if place.suffix == ".safetensors" else place
        if not _is_run_of(verb, folder):
            raise MarinedetError(f"{place} is not a run of marinedet {verb}: it has no {ARGS_FILE} from one.")
        return folder
    runs = [folder for folder in project.glob("*") if _is_run_of(verb, folder) and not _is_finished(folder)]
    if not runs:
        raise MarinedetError(f"There is no unfinished {verb} run in {project}. Name one with resume=FOLDER.")
    return max(runs, key=lambda folder: folder.stat().st_mtime)


def run_to_resume(verb: str, kind: type[LoopOptions], given: dict[str, Any]) -> tuple[Path, dict[str, Any]]:
    """The run's folder, and its own options with the few that may change."""
    given = dict(given)
    folder = _find_run(verb, given)
    saved = given_options(kind, {"cfg": folder / ARGS_FILE})
    for key, value in given.items():
        same_file = isinstance(value, str) and str(Path(value).expanduser().resolve()) == saved.get(key)
        if key not in MAY_CHANGE + LOCATES and value != saved.get(key) and not same_file:
            raise MarinedetError(
                f"{folder} has {key}={saved.get(key)}, and resuming continues it exactly: only "
                f"{', '.join(MAY_CHANGE)} may change. For other settings, start a new run from its weights."
            )
    return folder, saved | {key: given[key] for key in MAY_CHANGE if key in given}


@contextmanager
def resumable(verb: str, folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        log.info("Stopped. Continue with: marinedet %s resume=%s", verb, quote(str(folder)))
        raise
