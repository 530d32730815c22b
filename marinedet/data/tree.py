"""Finding files by the names that people wrote, on whatever system they wrote them."""

import os
import re
import unicodedata
from pathlib import Path

_SPLIT = r"(train(?:ing)?|val(?:id(?:ation)?)?|test(?:ing)?)"
_SPLIT_FOLDER = re.compile(rf"(?:images?[-_])?{_SPLIT}[-_ ]?(?:\d+|set|data|images)?")
SPLIT_WORD = re.compile(rf"(?<![a-z]){_SPLIT}(?![a-z])\d*", re.IGNORECASE)
_PICTURED_LABELS = re.compile(r"^(masks?|segmentation(class|object)?)$|visuali[sz]ations?$", re.IGNORECASE)
SPLITS = ("train", "val", "test")


def folded(name: str) -> str:
    """Windows and macOS ignore case in names, and macOS stores accents as separate characters."""
    return unicodedata.normalize("NFC", name).casefold()


def _canonical(match: re.Match[str] | None) -> str | None:
    return next(split for split in SPLITS if match[1].lower().startswith(split)) if match else None


def split_named(name: str) -> str | None:
    """The split that a whole name stands for: `Valid`, `train2017`."""
    return _canonical(_SPLIT_FOLDER.fullmatch(name.lower()))


def split_mentioned(name: str) -> str | None:
    """The last split named in a file's name: `instances_val2017`."""
    return _canonical([None, *SPLIT_WORD.finditer(name)][-1])


def holds_pictures_of_labels(folder: Path, root: Path) -> bool:
    """Masks and previews are named as the images are."""
    return any(_PICTURED_LABELS.search(name) for name in folder.relative_to(root).parts)


def stem_of(name: str) -> str:
    return name.rpartition(".")[0]


def parts_of(text: str) -> list[str]:
    return [part for part in text.strip().replace("\\", "/").split("/") if part not in ("", ".")]


class Tree:
    """Lists each folder once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, str]] = {}

    def listing(self, folder: Path) -> dict[str, str]:
        """Real names, under themselves and under their folded forms. Empty if there is no such folder."""
        if folder not in self._listings:
            try:
                names = sorted(os.listdir(folder))  # noqa: PTH208 (a Path for every entry is slow)
            except (FileNotFoundError, NotADirectoryError):
                names = []
            self._listings[folder] = {folded(name): name for name in names} | {name: name for name in names}
        return self._listings[folder]

    def child(self, folder: Path, name: str) -> Path | None:
        if name == "..":
            return folder.parent
        listing = self.listing(folder)
        real = listing.get(name) or listing.get(folded(name))
        if real is None and name.lower() in ("val", "valid", "validation"):
            real = listing.get("val") or listing.get("valid") or listing.get("validation")
        return folder / real if real else None

    def find(self, base: Path, text: str) -> Path | None:
        """The existing path that `text` names, relative to `base` unless it is absolute."""
        written = os.path.expanduser(text.strip())  # noqa: PTH111 (Path's raises on a file called ~something)
        if os.path.isabs(written):  # noqa: PTH117
            return Path(written) if os.path.exists(written) else None  # noqa: PTH110
        path: Path | None = base
        for part in parts_of(text):
            path = path and self.child(path, part)
        return path

    def find_moved(self, base: Path, text: str) -> Path | None:
        """For a path from another machine or folder: its longest ending that exists below `base`."""
        parts = [part for part in parts_of(text) if part != ".."]
        # An ending that has lost its split would name another split's files.
        last = max((index for index, part in enumerate(parts) if split_named(part)), default=len(parts) - 1)
        endings = (self.find(base, "/".join(parts[start:])) for start in range(last + 1))
        return next(filter(None, endings), None)
