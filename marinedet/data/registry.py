"""The named datasets of datasets.yaml, and where they are expected."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from marinedet.errors import MarinedetError
from marinedet.text import read_yaml

PACKAGE = Path(__file__).parent.parent


@cache
def registry() -> dict[str, dict[str, Any]]:
    """The file is inside the package in a wheel, and beside it in a checkout."""
    in_wheel = PACKAGE / "datasets.yaml"
    return read_yaml(in_wheel if in_wheel.exists() else PACKAGE.parent / "datasets.yaml")


def home_of(name: str, entry: Mapping[str, Any]) -> Path:
    """The folder of a public dataset, which has to be downloaded by hand."""
    home = Path(os.environ.get("MARINEDET_DATASETS", "datasets")).expanduser().resolve() / name
    if not home.is_dir():
        raise MarinedetError(
            f"The dataset {name} is not at {home}. Download it from {entry['url']} (licence: {entry['licence']}) and "
            f"unpack it there, so that it holds {entry['holds']}. MARINEDET_DATASETS sets the folder above it."
        )
    return home
