"""Where each source's output goes in a run's folder."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from marinedet.media.sources import Input, Stream, is_video_name


def safe_name(text: str) -> str:
    """Text as one part of a path, on any system."""
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]+', "_", text).strip(". ")[:60] or "_"


def output_stems(inputs: Sequence[Input]) -> dict[str, Path]:
    """By source: a path with no suffix, from which its outputs are named.

    Folders are mirrored. A file keeps its own suffix in the stem if another's outputs would take the same name.
    """
    stems = {
        item.name: Path(safe_name(item.name.split("://")[-1].partition("?")[0]))
        for item in inputs
        if isinstance(item, Stream)
    }
    files = {str(item): Path(os.path.abspath(item)) for item in inputs if isinstance(item, Path)}  # noqa: PTH100 (links stay as named)
    if not files:
        return stems
    base = os.path.commonpath([path.parent for path in files.values()])
    plain = {source: str(path.with_suffix("")).casefold() for source, path in files.items()}
    taken = Counter(plain.values())
    numbered = {re.sub(r"_\d+$", "", stem) for stem in taken if re.search(r"_\d+$", stem)}  # as a video's frames are
    for source, path in files.items():
        clashes = taken[plain[source]] > 1 or (is_video_name(path.name) and plain[source] in numbered)
        stems[source] = (path if clashes else path.with_suffix("")).relative_to(base)
    return stems


def with_ending(stem: Path, ending: str) -> Path:
    return stem.with_name(stem.name + ending)
