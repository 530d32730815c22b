"""Fetching a model from the Hugging Face hub, once. Nothing is sent but the two plain requests."""

import os
import urllib.request
from http.client import HTTPException
from pathlib import Path

from marinedet.errors import MarinedetError
from marinedet.files import cache_folder, write_atomically
from marinedet.progress import log, tracked

FILES = ("config.json", "model.safetensors")
MAX_BYTES = 256 << 20  # D-FINE-S takes 42 MB


def _fetch(url: str, title: str) -> bytes:
    content = bytearray()
    with urllib.request.urlopen(url, timeout=30) as response, tracked(title) as job:
        total = int(response.headers.get("Content-Length", 0))
        while chunk := response.read(1 << 18):
            content += chunk
            if max(total, len(content)) > MAX_BYTES:
                raise OSError(f"it is over {MAX_BYTES >> 20} MB, too large for D-FINE-N or D-FINE-S")
            job.report(len(content) / total if total else None, f"{len(content) / 1e6:.1f} MB")
    if len(content) < total:
        raise OSError(f"the connection closed after {len(content)} of {total} bytes")
    return bytes(content)


def download_folder(hub_id: str) -> Path:
    return cache_folder() / "downloads" / hub_id


def download(hub_id: str) -> Path:
    """The local folder that holds the model."""
    folder = download_folder(hub_id)
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    for name in FILES:
        if not (folder / name).exists():
            log.info("Downloading %s of %s", name, hub_id)
            try:
                content = _fetch(f"{endpoint}/{hub_id}/resolve/main/{name}", name)
            except (OSError, HTTPException) as error:
                raise MarinedetError(f"Could not download {name} of {hub_id}: {error}.") from error
            write_atomically(folder / name, content)
    return folder
