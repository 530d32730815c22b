"""Where files go, and writing them so that a crash or a full disk leaves the old ones whole."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from platformdirs import user_cache_path

from marinedet.errors import MarinedetError


def write_atomically(path: Path, content: bytes, durable: bool = True) -> None:
    """Afterwards `path` holds all of `content`, or is as it was. With `durable`, that holds through a power cut too."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise MarinedetError(f"Cannot write {path}: {error.strerror}. Any earlier version of it is intact.") from error


def made_durable(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def megabytes(path: Path) -> float:
    """Of a file, or of a folder's own files."""
    return sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path])) / 1e6


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """A draft folder that becomes `folder` once it is whole. If another process finished it first, that one stays."""
    draft = folder.absolute().with_name(f".{uuid.uuid4().hex}.part")
    draft.mkdir(parents=True)
    try:
        yield draft
        with suppress(OSError):
            folder.rmdir()  # only an empty one goes
        if not folder.exists():
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def cache_folder() -> Path:
    """The folder for what can be made again: downloads, converted weights, compiled models and demo scenes."""
    return Path(os.environ.get("MARINEDET_CACHE") or user_cache_path("marinedet"))


def fingerprint(*parts: bytes | str) -> str:
    """A name for a cache entry that changes when any of its parts does."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return digest.hexdigest()[:32]


def new_run_folder(project: Path, name: str, exist_ok: bool) -> Path:
    """Create PROJECT/NAME, or the first free one of NAME-2, NAME-3, ..."""
    (project / name).parent.mkdir(parents=True, exist_ok=True)
    for attempt in count(1):
        folder = project / (name if attempt == 1 else f"{name}-{attempt}")
        try:
            folder.mkdir(exist_ok=exist_ok)
        except FileExistsError:
            continue
        break
    return folder
