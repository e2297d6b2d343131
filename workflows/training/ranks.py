"""The processes that `torchrun` starts, which share each step's rows. Without it there is one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as distributed

from extractors.devices import resolve_device

T = TypeVar("T")

# The others wait while the first rank extracts, prepares and validates.
_PATIENCE = timedelta(days=7)


@dataclass(frozen=True)
class Ranks:
    rank: int
    count: int
    device: str

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def add_up(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.count > 1:
            distributed.all_reduce(tensor)
        return tensor

    def from_first(self, value: T) -> T:
        """The first rank's value, which the others wait for."""
        box = [value]
        if self.count > 1:
            distributed.broadcast_object_list(box, src=0, device=torch.device("cpu"))
        return box[0]

    @contextmanager
    def first_one_first(self) -> Iterator[None]:
        """The first rank goes through the block alone, so that the others find its work in the cache."""
        if not self.is_first:
            self.from_first(None)
        yield
        if self.is_first:
            self.from_first(None)


@contextmanager
def join_ranks(device_name: str) -> Iterator[Ranks]:
    device, count = resolve_device(device_name), int(os.environ.get("WORLD_SIZE", "1"))
    if count == 1 or "RANK" not in os.environ:
        yield Ranks(0, 1, device)
        return
    if device.startswith("cuda"):
        torch.cuda.set_device(device := f"cuda:{os.environ.get('LOCAL_RANK', '0')}")
    else:
        device = "cpu"
    distributed.init_process_group("gloo" if device == "cpu" else "cpu:gloo,cuda:nccl", timeout=_PATIENCE)
    try:
        yield Ranks(distributed.get_rank(), count, device)
    finally:
        distributed.destroy_process_group()
