"""What `source=` can name."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from marinedet.errors import MarinedetError, NoImagesError
from marinedet.media.images import is_image_name
from marinedet.names import listed
from marinedet.progress import log

OTHER_MEDIA = (".heic", ".heif", ".avif", ".gif", ".dng", ".jp2", ".mp4", ".mov", ".avi", ".mkv")


def walk(folder: Path, skip: Path | None = None) -> Iterator[tuple[Path, list[str]]]:
    """Each visible folder below this one with its files' names, sorted. Links are followed, but never in a circle."""

    def refuse(error: OSError) -> None:
        raise MarinedetError(f"Cannot list {error.filename}: {error.strerror}.")

    seen = {os.path.realpath(skip)} if skip else set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        seen.add(os.path.realpath(parent))
        visible = (name for name in folders if not name.startswith(".") and name != "__MACOSX")
        folders[:] = sorted(name for name in visible if os.path.realpath(Path(parent, name)) not in seen)
        yield Path(parent), sorted(name for name in names if not name.startswith("."))


def image_paths(source: str | Path, skip: Path | None = None) -> list[Path]:
    """The images of a file, a folder (nested ones too, but for `skip`) or a glob."""
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        files = [parent / name for parent, names in walk(path, skip) for name in names]
    elif glob.has_magic(str(source)):
        matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207 (Path.glob is relative only)
        files = [match for match in matches if match.is_file()]
    else:
        raise MarinedetError(f"There is no file or folder {source}.")
    if skipped := [file.name for file in files if file.name.lower().endswith(OTHER_MEDIA)]:
        log.warning("Skipping %d files in formats that cannot be read: %s.", len(skipped), listed(skipped, 3))
    paths = [file for file in files if is_image_name(file.name)]
    if not paths:
        raise NoImagesError(f"{source} has no JPEG, PNG, BMP, TIFF or WebP images.")
    return paths
