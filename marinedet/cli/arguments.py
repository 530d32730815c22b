"""The command line's grammar: `key=value`, `--key value`, `--key=value`, and a bare `key` for True."""

import re
from collections.abc import Collection, Sequence

from marinedet.errors import MarinedetError, did_you_mean


def parse_arguments(words: Sequence[str], known: Collection[str], switches: Collection[str]) -> dict[str, str]:
    """`switches` are the keys that may stand alone."""
    values: dict[str, str] = {}
    rest = list(words)
    while rest:
        word = rest.pop(0)
        key, equals, value = word.removeprefix("--").partition("=")
        if ":/" in key:  # not repeated, as it may hold a password
            raise MarinedetError("A URL needs its key and quotes, as in source='rtsp://...'.")
        key = key.replace("-", "_")
        if not equals:
            follows = bool(rest) and not re.match(r"--|\w+=", rest[0]) and rest[0] not in switches
            if word.startswith("--") and follows:
                value = rest.pop(0)
            elif key in switches:
                value = "True"
            elif key in known:
                raise MarinedetError(f"'{key}' needs a value: write {key}=VALUE, with no spaces around the sign.")
            elif not word.startswith("--") and not key.isidentifier():
                raise MarinedetError(
                    f"'{word}' is not of the form key=value. Put quotes around a glob or a spaced path."
                )
        if key not in known:
            raise MarinedetError(f"'{key}' is not an option here. {did_you_mean(key, known)}")
        while rest and value.endswith(","):  # the shell splits `weather=[fog, rain]`
            value += rest.pop(0)
        if key in values:
            raise MarinedetError(f"'{key}' is given twice.")
        values[key] = value
    return values
