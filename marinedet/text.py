"""Reading the text files that users write."""

import stat
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from marinedet.errors import MarinedetError

MAX_YAML_BYTES = 1 << 20
MAX_MERGED_KEYS = 100
MAX_YAML_VALUES = 100_000  # with every alias written out


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise MarinedetError(f"{path} is not a file.")
        if status.st_size > limit:
            raise MarinedetError(f"{path} is over the limit of {limit >> 20} MB for this kind of file.")
        return path.read_bytes()
    except OSError as error:
        raise MarinedetError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: Path, limit: int) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise MarinedetError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


class _TextLoader(yaml.BaseLoader):
    """Builds only lists, dicts and text. It follows `<<` merges, and refuses a repeated key rather than lose one."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            seen = Counter(key.value for key, _ in node.value)
            key = next(key for key, _ in reversed(node.value) if seen[key.value] > 1)
            raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
        merged = mapping.pop("<<", {})
        if not isinstance(merged, dict) or len(merged) > MAX_MERGED_KEYS:
            raise yaml.MarkedYAMLError(problem="'<<' takes one small mapping", problem_mark=node.start_mark)
        return merged | mapping


def read_yaml(path: Path) -> dict[str, Any]:
    """A YAML mapping in which every value stays text, so that a class called `no` or `007` keeps its name."""
    try:
        content = yaml.load(read_bytes(path, MAX_YAML_BYTES), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise MarinedetError(f"{path}, line {line}, is not valid YAML: {error.problem}.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise MarinedetError(f"{path} is not valid YAML: it is not UTF-8 text, or is nested too deeply.") from error
    if not isinstance(content, dict):
        raise MarinedetError(f"{path} should hold lines of the form 'key: value'.")
    values: list[Any] = [content]
    for value in values:
        values.extend(value.values() if isinstance(value, dict) else value if isinstance(value, list) else ())
        if len(values) > MAX_YAML_VALUES:
            raise MarinedetError(f"{path} is over the limit of {MAX_YAML_VALUES:,} values, counting its aliases.")
    return {key: value for key, value in content.items() if value not in ("", "null", "~")}
