"""Parsers for option values. Each takes command-line text or a Python value, and says what it expected if it fails."""

import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from marinedet.errors import did_you_mean

Parser = Callable[[Any], Any]
MAX_IMGSZ = 4096
PAPER_MIX = {"fog": 2.0, "rain": 1.0, "lowlight": 1.0}


def items(value: Any) -> list[Any]:
    """A list, from `a,b`, `[a, b]`, a sequence or a single value."""
    if isinstance(value, str):
        return [item.strip(" '\"") for item in value.strip("[]()").split(",") if item.strip()]
    return list(value) if isinstance(value, list | tuple) else [value]


def text(value: Any) -> str:
    if not isinstance(value, str | int | float | os.PathLike) or value == "":
        raise ValueError("Expected a name or a path.")
    return str(value)


def path(value: Any) -> Path:
    return Path(text(value)).expanduser()


def flag(value: Any) -> bool:
    word = str(value).lower()
    if word not in ("true", "false", "1", "0", "yes", "no"):
        raise ValueError("Expected True or False.")
    return word in ("true", "1", "yes")


def flag_or_text(value: Any) -> bool | str:
    return flag(value) if str(value).lower() in ("true", "false") else text(value)


def flag_or_stdout(value: Any) -> bool | str:
    try:
        return "stdout" if value in ("-", "stdout") else flag(value)
    except ValueError:
        raise ValueError("Expected True, False, or - for standard output.") from None


def number(low: float, high: float = math.inf, whole: bool = False, above: bool = False) -> Parser:
    """A parser for numbers from `low` to `high`; with `above`, `low` itself is refused."""
    bounds = f"above {low}" if above else f"of at least {low}"
    expected = f"Expected a {'whole ' * whole}number {bounds}{f' and at most {high}' * (high < math.inf)}."

    def parse(value: Any) -> float:
        try:
            result = float(str(value))
        except ValueError:
            raise ValueError(expected) from None
        if not (math.isfinite(result) and low <= result <= high) or (above and result == low) or (whole and result % 1):
            raise ValueError(expected)
        return int(result) if whole else result

    return parse


share = number(0, 1)
positive = number(0, above=True)
count = number(1, whole=True)
natural = number(0, whole=True)


def choice(*known: str) -> Parser:
    def parse(value: Any) -> str:
        word = str(value).lower()
        if word not in known:
            raise ValueError(did_you_mean(word, known))
        return word

    return parse


def choices(*known: str) -> Parser:
    return lambda value: tuple(dict.fromkeys(map(choice(*known), items(value))))


def span(value: Any) -> tuple[float, float]:
    ends = [share(item) for item in items(value)]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError("Expected START,END as shares of the run, such as 0.1,0.9.")
    return ends[0], ends[1]


def image_size(value: Any) -> int | tuple[int, int]:
    sides = [number(64, MAX_IMGSZ, whole=True)(item) for item in items(value)]
    if len(sides) not in (1, 2):
        raise ValueError("Expected the long side, or H,W.")
    sides = [-(-side // 32) * 32 for side in sides]
    return sides[0] if len(sides) == 1 else (sides[0], sides[1])


def tile_side(value: Any) -> int:
    """0 is no tiles."""
    if str(value).lower() in ("0", "false"):
        return 0
    return -(-int(number(64, MAX_IMGSZ, whole=True)(value)) // 32) * 32


def devices(value: Any) -> tuple[str, ...]:
    words = [str(item).lower() for item in items(value)]
    if not words or not all(re.fullmatch(r"cpu|mps|cuda|(cuda:)?\d+", word) for word in words):
        raise ValueError("Expected cpu, mps, a GPU's number, or a list such as 0,1.")
    return tuple(f"cuda:{word}" if word.isdigit() else word for word in words)


def device(value: Any) -> str:
    first, *others = devices(value)
    if others:
        raise ValueError("Only training can use several devices.")
    return first


def words(value: Any) -> tuple[str, ...]:
    return tuple(text(item) for item in items(value))


def paths(value: Any) -> tuple[str, ...]:
    """A list, unless the whole of it names a file: a path may hold a comma."""
    return (text(value),) if isinstance(value, str | os.PathLike) and path(value).exists() else words(value)


def bits(value: Any) -> int:
    return int(choice("32", "16", "8")(str(value).lower().removeprefix("fp").removeprefix("int")))


def frame_size(value: Any) -> tuple[int, int]:
    sides = [number(64, 8192, whole=True)(item) for item in items(value)]
    if len(sides) != 2:
        raise ValueError("Expected H,W, such as 1080,1920.")
    return sides[0], sides[1]


def weather_list(value: Any) -> tuple[str, ...]:
    from marinedet.weather.mix import WEATHERS  # not at the top: --help should not wait for OpenCV

    names = [choice("clear", *WEATHERS, "all")(item) for item in items(value)]
    return tuple(dict.fromkeys(WEATHERS if "all" in names else (name for name in names if name != "clear")))


def one_weather(value: Any) -> str | None:
    first, *others = weather_list(value) or (None,)
    if others:
        raise ValueError("Expected one weather.")
    return first


def _shares(value: Any, expand: Callable[[str], tuple[str, ...]]) -> dict[str, float]:
    pairs = value.items() if isinstance(value, dict) else (str(item).partition(":")[::2] for item in items(value))
    return {name: positive(weight or 1) for word, weight in pairs for name in expand(word)}


def weather_shares(value: Any) -> dict[str, float]:
    """`True` for W-MTD's mix, a list of weathers in equal shares, or `fog:2,rain:1`."""
    if str(value).lower() in ("true", "false"):
        return dict(PAPER_MIX) if flag(value) else {}
    return _shares(value, weather_list)


def picture_shares(value: Any) -> dict[str, float]:
    """As `weather_shares`, but `clear` has a share too."""
    return _shares(value, lambda word: weather_list(word) or ("clear",))
