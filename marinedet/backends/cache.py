"""Things built from a weights file, kept so that later runs need neither the time nor torch."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress

from marinedet import __version__
from marinedet.errors import MarinedetError
from marinedet.files import cache_folder, fingerprint, write_atomically
from marinedet.progress import log

MAX_BYTES = 2 << 30
DIGEST_BYTES = 32


class BuildCache:
    """Entries are named by the content of the weights, and carry a checksum: a stale or damaged one is never used."""

    def __init__(self, content_key: str) -> None:
        self._key = fingerprint(content_key, __version__)
        self._folder = cache_folder() / "built"

    def get(self, name: str, build: Callable[[], bytes]) -> bytes:
        path = self._folder / f"{fingerprint(self._key, name)}.bin"
        with suppress(OSError), path.open("rb") as file:
            digest, content = file.read(DIGEST_BYTES), file.read()
            if hashlib.sha256(content).digest() == digest:
                with suppress(OSError):
                    os.utime(path)  # marks it as recently used
                return content
        content = build()
        try:
            write_atomically(path, hashlib.sha256(content).digest() + content, durable=False)
        except MarinedetError as error:
            log.warning("%s The next run will build it again; set MARINEDET_CACHE to a folder with room.", error)
        self._drop_least_recent()
        return content

    def _drop_least_recent(self) -> None:
        with suppress(OSError):  # another process may be doing the same
            total = 0
            for path in sorted(self._folder.glob("*.bin"), key=lambda path: -path.stat().st_mtime):
                total += path.stat().st_size
                if total > MAX_BYTES:
                    path.unlink()
