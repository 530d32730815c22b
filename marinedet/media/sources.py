"""What `source=` can name."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from marinedet.errors import MarinedetError, NoImagesError, did_you_mean
from marinedet.media.images import is_image_name
from marinedet.names import listed
from marinedet.progress import log
from marinedet.urls import is_url, redacted

VIDEO_SUFFIXES: tuple[str, ...] = (
    ".mp4",
    ".mov",
    ".m4v",
    ".avi",
    ".mkv",
    ".webm",
    ".ts",
    ".mts",
    ".m2ts",
    ".mpg",
    ".mpeg",
    ".wmv",
)
VIDEO_SUFFIXES += (".flv", ".asf", ".h264", ".h265", ".hevc", ".mjpeg", ".gif", ".264", ".265", ".3gp", ".dav", ".mxf")
OTHER_IMAGES = (".heic", ".heif", ".avif", ".dng", ".jp2")
SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "udp", "tcp")
MAX_LIST_BYTES = 256 << 20
DRAWN_MARK = ".boxes-drawn"  # in a folder of annotated pictures and their labels, which would pass for a dataset


@dataclass(frozen=True)
class Stream:
    name: str  # fit to show
    address: str | int = field(repr=False)  # a URL, or a webcam's number

    @classmethod
    def named(cls, source: str | int) -> "Stream | None":
        """None if `source` is not a URL or a webcam. A file or folder called 0 is meant before the camera is."""
        if is_url(text := str(source)):
            scheme, _, rest = text.partition("://")
            if scheme.lower() not in SCHEMES:
                raise MarinedetError(f"{scheme}:// is not a kind of stream. {did_you_mean(scheme, SCHEMES)}")
            return cls(redacted(text), f"{scheme.lower()}://{rest}")
        number = re.fullmatch(r"/dev/video(\d+)", text) or re.fullmatch(r"(\d{1,3})", text, re.ASCII)
        if number and (isinstance(source, int) or text.startswith("/") or not Path(text).exists()):
            return cls(f"webcam {number[1]}", int(number[1]))
        return None


Input = Path | Stream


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


def is_video_name(name: str) -> bool:
    return not name.startswith(".") and name.lower().endswith(VIDEO_SUFFIXES)


def kind_of(item: Input) -> Literal["still", "video", "stream"]:
    return "stream" if isinstance(item, Stream) else "video" if is_video_name(item.name) else "still"


def _files(source: str | Path, skip: Path | None, videos: bool) -> list[Path]:
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        files = [parent / name for parent, names in walk(path, skip) for name in names]
    elif glob.has_magic(str(source)):
        matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207 (Path.glob is relative only)
        files = [match for match in matches if match.is_file()]
        if skip and not path.absolute().is_relative_to(skip.absolute()):
            files = [file for file in files if not file.absolute().is_relative_to(skip.absolute())]
    else:
        mistyped_url = re.search(r":[^\\]*@", str(source))
        raise MarinedetError(f"There is no file or folder {redacted(str(source)) if mistyped_url else source}.")
    unread = OTHER_IMAGES if videos else OTHER_IMAGES + VIDEO_SUFFIXES
    if skipped := [file.name for file in files if file.name.lower().endswith(unread)]:
        log.warning("Skipping %d files in formats that cannot be read: %s.", len(skipped), listed(skipped, 3))
    paths = [file for file in files if is_image_name(file.name) or (videos and is_video_name(file.name))]
    if not paths:
        raise NoImagesError(f"{source} has no JPEG, PNG, BMP, TIFF or WebP images{', and no video' * videos}.")
    return paths


def image_paths(source: str | Path) -> list[Path]:
    """The images of a file, a folder (nested ones too) or a glob."""
    return _files(source, None, videos=False)


def _listed_inputs(path: Path, skip: Path | None) -> list[Input]:
    """A line for each file, folder or glob: absolute, from the list's folder, or else from the working folder."""
    from marinedet.text import read_text

    lines = (line.strip().strip('"') for line in read_text(path, MAX_LIST_BYTES).splitlines())
    inputs: list[Input] = []
    for line in (line for line in lines if line and not line.startswith("#")):
        places = [
            folder / Path(name).expanduser()
            for folder in (path.parent, Path())
            for name in (line, line.replace("\\", "/"))
        ]
        if stream := Stream.named(line):
            inputs.append(stream)
        elif (place := next(filter(os.path.exists, places), None)) or glob.has_magic(line):
            inputs += _files(place or str(Path(glob.escape(str(path.parent)), line)), skip, videos=True)
        else:
            inputs.append(places[0])  # it is named as unreadable when its turn comes, and the rest go on
    if not inputs:
        raise NoImagesError(f"{path} lists nothing.")
    if len(inputs) > 1 and any(isinstance(item, Stream) for item in inputs):
        raise MarinedetError(f"{path} lists a stream beside other sources. Run one marinedet predict for each stream.")
    return list(
        {item if isinstance(item, Stream) else os.path.normpath(item.absolute()): item for item in inputs}.values()
    )


def find_inputs(source: str | int | Path, skip: Path | None = None) -> list[Input]:
    """All that `source=` names. The folder `skip` is not searched."""
    if not isinstance(source, Path) and (stream := Stream.named(source)):
        return [stream]
    path = Path(str(source)).expanduser()
    if path.suffix.lower() in (".txt", ".streams") and path.is_file():
        return _listed_inputs(path, skip)
    return [*_files(str(source), skip, videos=True)]
