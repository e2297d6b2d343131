"""Keeping numpy's threads out of torch's way."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any


def serial_numpy() -> AbstractContextManager[Any]:
    """For work in which numpy and torch take turns. Each one's threads spin while they wait, which slows the other."""
    return _numpys_own_blas().limit(limits=1)


@cache
def _numpys_own_blas() -> Any:
    import numpy  # noqa: F401  # Only libraries that are loaded can be found.
    from threadpoolctl import ThreadpoolController

    # Where numpy brings no library of its own, it may share torch's, which must keep its threads.
    libraries = ThreadpoolController()
    return libraries.select(filepath=[each["filepath"] for each in libraries.info() if "numpy" in each["filepath"]])
