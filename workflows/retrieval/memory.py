"""Batches that don't fit in a device's memory."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from extractors.devices import FREE_THE_GPU, is_out_of_memory
from workflows.workspace.errors import PipelineError

T = TypeVar("T")
R = TypeVar("R")


def in_halves(compute: Callable[[Sequence[T]], R], batch: Sequence[T]) -> list[R]:
    """`compute` of the whole batch or, while the device runs out of memory, of ever smaller parts of it, in order."""
    results: list[R] = []
    size = len(batch)
    while batch:
        part = batch[:size]
        try:
            results.append(compute(part))
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if len(part) == 1:
                raise PipelineError("The GPU ran out of memory on a single query.", FREE_THE_GPU) from error
            # The next try starts outside this block, since the error's traceback holds the failed one's tensors.
            size = math.ceil(len(part) / 2)
        else:
            batch = batch[size:]
    return results
