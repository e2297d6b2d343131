"""The processes that `torchrun` starts, which share each step's rows. Without it there is one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as distributed

from extractors.devices import gpu_count, resolve_device
from extractors.errors import Option, Remedy
from workflows.workspace.errors import InputError, PipelineError
from workflows.workspace.progress import counted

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
            with self._exchange():
                distributed.all_reduce(tensor)
        return tensor

    def from_first(self, value: T) -> T:
        """The first rank's value, which the others wait for."""
        box = [value]
        if self.count > 1:
            with self._exchange():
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
    def _exchange(self) -> Iterator[None]:
        """When one rank fails, the others' tracebacks would bury its message."""
        try:
            yield
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            raise PipelineError(
                f"Rank {self.rank} lost contact with the others. If one of them failed, see its message.\n{cause}"
            ) from error


@contextmanager
def join_ranks(device_name: str) -> Iterator[Ranks]:
    device, count = resolve_device(device_name), int(os.environ.get("WORLD_SIZE", "1"))
    if count == 1 or "RANK" not in os.environ:
        yield Ranks(0, 1, device)
        return
    device = _own_gpu() if device.startswith("cuda") else "cpu"
    # Windows has no NCCL. Gloo adds up CUDA tensors too, more slowly.
    backend = "cpu:gloo,cuda:nccl" if device != "cpu" and distributed.is_nccl_available() else "gloo"
    distributed.init_process_group(backend, timeout=_PATIENCE)
    yield Ranks(distributed.get_rank(), count, device)
    # Not after an error: under NCCL this waits for the other ranks, which are waiting for this one
    # (pytorch/torchtitan#1342). A rank that fails shows its message and exits, and torchrun then stops the others.
    distributed.destroy_process_group()


def _own_gpu() -> str:
    local_rank, gpus = int(os.environ.get("LOCAL_RANK", "0")), gpu_count()
    if local_rank >= gpus:
        raise InputError(
            f"Each process of torchrun needs a GPU of its own, and this machine has {counted(gpus, 'GPU')}.",
            Remedy("Start no more processes than that, or use {}.", Option("device", "cpu")),
        )
    torch.cuda.set_device(local_rank)
    return f"cuda:{local_rank}"
