"""Each option is declared once, as a dataclass field, and serves the command line, cfg= files and Python."""

import inspect
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any

from marinedet.errors import MarinedetError, did_you_mean
from marinedet.options import parsers

RECIPES = Path(__file__).parent.parent / "recipes"


def option(default: Any, parse: parsers.Parser, help: str, shown: str | None = None) -> Any:
    """`shown` describes a default that is only settled at run time."""
    metadata = {"default": default, "parse": parse, "help": help, "shown": shown}
    return field(default_factory=lambda: default, metadata=metadata)


@dataclass(frozen=True)
class Options:
    cfg: str | None = option(
        None, parsers.text, "YAML file of options, or a bundled recipe; options given beside it win"
    )


def _default_as_text(declared: Field[Any]) -> str:
    default = declared.metadata["shown"] or declared.metadata["default"]
    if isinstance(default, dict):
        default = tuple(f"{key}:{value:g}" for key, value in default.items())
    return ",".join(map(str, default)) if isinstance(default, tuple) else "" if default is None else str(default)


def describe(kind: type[Options]) -> list[tuple[str, str, str]]:
    """Each option's name, default and help. The verb's own come first, and then those that it shares."""
    declared = {entry.name: entry for entry in fields(kind)}
    names = dict.fromkeys(name for group in kind.__mro__ for name in inspect.get_annotations(group))
    return [(name, _default_as_text(declared[name]), declared[name].metadata["help"]) for name in names]


def _read_cfg(name: str) -> dict[str, Any]:
    from marinedet.text import read_yaml  # only cfg= needs the YAML parser

    path = Path(name).expanduser()
    recipes = {recipe.stem: recipe for recipe in sorted(RECIPES.glob("*.yaml"))}
    if not path.is_file() and name.removesuffix(".yaml") not in recipes:
        raise MarinedetError(f"cfg={name} is neither a file nor a bundled recipe. {did_you_mean(name, recipes)}")
    return read_yaml(path if path.is_file() else recipes[name.removesuffix(".yaml")])


def _parse_all(kind: type[Options], values: Mapping[str, Any], origin: str) -> dict[str, Any]:
    known = {declared.name: declared.metadata for declared in fields(kind)}
    parsed = {}
    for key, value in values.items():
        if key not in known:
            raise MarinedetError(f"'{key}'{origin} is not an option here. {did_you_mean(str(key), known)}")
        if value is None or (isinstance(value, str) and value in ("None", "null") and known[key]["default"] is None):
            continue
        try:
            parsed[key] = known[key]["parse"](value)
        except ValueError as error:
            raise MarinedetError(f"{key}={value}{origin} is not valid. {error}") from None
    return parsed


def given_options(kind: type[Options], values: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user set, directly or through cfg=, checked and parsed."""
    direct = _parse_all(kind, values, "")
    cfg = direct.pop("cfg", None)
    return (_parse_all(kind, _read_cfg(cfg), f" in {cfg}") if cfg else {}) | direct
