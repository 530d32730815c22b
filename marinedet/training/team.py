"""The processes that train together: one, several started here for `device=0,1`, or those that torchrun started."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from marinedet.backends.pytorch import torch_device
from marinedet.errors import MarinedetError
from marinedet.threads import usable_cores
from marinedet.training.follower import follower

Value = TypeVar("Value")
PATIENCE = timedelta(hours=2)  # the others wait this long while the leader validates


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """The leader alone validates and writes."""
        return self.rank == 0

    def any(self, flag: bool) -> bool:
        """Whether it is set in any process."""
        votes = torch.tensor(int(flag))
        if self.size > 1:
            dist.all_reduce(votes)
        return bool(votes)

    def from_leader(self, make: Callable[[], Value]) -> Value:
        """What `make` gives in the leader, in every process. So is its error, so that none is left waiting."""
        if self.size == 1:
            return make()
        box: list[Any] = [None]
        if self.leads:
            try:
                box[0] = make()
            except MarinedetError as error:
                box[0] = error
        dist.broadcast_object_list(box, device=torch.device("cpu"))
        if isinstance(box[0], MarinedetError):
            raise box[0]
        return box[0]


@contextmanager
def _joined(device: torch.device, rank: int, size: int, address: str) -> Iterator[Team]:
    if device.type == "cuda":
        torch.cuda.set_device(device)
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" and dist.is_nccl_available() else "gloo"
    dist.init_process_group(backend, address, PATIENCE, size, rank)
    try:
        yield Team(device, rank, size)
    finally:
        dist.destroy_process_group()


def _work_locally(work: Callable[[Team], Value], names: Sequence[str], rank: int, address: str) -> Value:
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, usable_cores() // len(names)))
    if sys.platform != "win32":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")  # open no outside port
    try:
        with _joined(torch_device(names[rank]), rank, len(names), address) as team:
            return work(team)
    finally:
        torch.set_num_threads(threads)


def under_torchrun() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def run_as_team(work: Callable[[Team], Value], names: Sequence[str] | None) -> Value:
    """Run `work`, which must be picklable, once per device. Unless torchrun is in charge, this process leads."""
    if under_torchrun():
        local = int(os.environ.get("LOCAL_RANK", 0))
        name = names[local % len(names)] if names else "cuda" if torch.cuda.is_available() else "cpu"
        device = torch_device(f"cuda:{local}" if name == "cuda" else name)
        with _joined(device, int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), "env://") as team:
            return work(team)
    devices = [torch_device(name) for name in names] if names else [torch_device(None)]
    if names is None or len(names) == 1:
        return work(Team(devices[0]))
    if {device.type for device in devices} != {"cpu"} and len({d for d in devices if d.type == "cuda"}) < len(names):
        raise MarinedetError("A list of devices must name different GPUs, such as 0,1, or only CPUs, such as cpu,cpu.")

    with tempfile.TemporaryDirectory() as meeting_place, ExitStack() as stack:
        address = (Path(meeting_place) / "store").as_uri()
        for rank in range(1, len(names)):
            stack.enter_context(follower(partial(_work_locally, work, names, rank, address), names[rank]))
        return _work_locally(work, names, 0, address)
