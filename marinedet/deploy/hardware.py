"""Naming the computer that a benchmark ran on."""

import platform
import re
from contextlib import suppress
from pathlib import Path

import psutil

from marinedet.backends.cuda import Gpu, NoGpuError
from marinedet.threads import usable_cores


def _processor() -> str:
    with suppress(OSError):  # on Linux, platform.processor() says only x86_64 or aarch64
        if found := re.search(r"^(?:model name|Model)\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return found[1]
    return platform.processor() or platform.machine()


def hardware() -> str:
    gpu = "no CUDA GPU found"
    with suppress(NoGpuError):
        gpu = Gpu().name
    memory, cores = psutil.virtual_memory().total / 2**30, usable_cores()
    return f"{_processor()}, {cores} core{'s' * (cores > 1)}, {memory:.0f} GB, {gpu}, {platform.system()}"
