"""How many threads compute, and how they wait.

numpy's BLAS threads spin while they wait for each other. Beside other work that multiplies the processor time, so
numpy gets one thread, and large products are shared out among threads that sleep.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

import numpy as np

from extractors.devices import usable_threads

# Waking a thread takes about as long as a product with this many weights.
_FEWEST_VALUES_PER_THREAD = 2**17
_usable_threads = cache(usable_threads)


def serial_numpy() -> AbstractContextManager[Any]:
    return _numpys_own_blas().limit(limits=1)


def in_parts(work: Callable[[slice], np.ndarray], matrix: np.ndarray) -> np.ndarray:
    """`work` on slices of the matrix's rows side by side, joined along the last axis. Use it under `serial_numpy`."""
    most = matrix.size // _FEWEST_VALUES_PER_THREAD
    if (parts := min(most, _usable_threads()) if most > 1 else 1) == 1:
        return work(slice(None))
    first, *others = (slice(len(matrix) * part // parts, len(matrix) * (part + 1) // parts) for part in range(parts))
    started = [_pool(os.getpid()).submit(work, rows) for rows in others]
    return np.concatenate([work(first), *(each.result() for each in started)], axis=-1)


@contextmanager
def torch_threads(is_small_work: bool = False) -> Iterator[None]:
    """torch counts the machine's cores, not a container's. Small operations are quickest on one thread."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1 if is_small_work else min(before, _usable_threads()))
    try:
        with serial_numpy():
            yield
    finally:
        torch.set_num_threads(before)


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One for each process, since a fork has none of its parent's threads."""
    return ThreadPoolExecutor(_usable_threads(), thread_name_prefix="product")


@cache
def _numpys_own_blas() -> Any:
    from threadpoolctl import ThreadpoolController

    # Where numpy brings no library of its own, it may share torch's, which must keep its threads.
    libraries = ThreadpoolController()
    return libraries.select(filepath=[each["filepath"] for each in libraries.info() if "numpy" in each["filepath"]])
