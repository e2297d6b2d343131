"""Give it a video and a sentence, and it finds the moment.

    result = pipeline.localize("kitchen.mp4", "a woman slices a kiwi")

Everything public is named in `pipeline._api`.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline._api import *  # noqa: F403

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# By default an idle thread spins for milliseconds before it sleeps, and takes that time from whatever else is running.
# GNU OpenMP, the OpenMP of LLVM and Intel, and OpenBLAS read these when they are loaded.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    os.environ.setdefault("KMP_BLOCKTIME", "1")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


def __getattr__(name: str) -> Any:
    # On first use, so that `pipeline --help` doesn't wait for numpy.
    if name == "__all__" or not name.startswith("_"):
        api = importlib.import_module("pipeline._api")
        public = [each for each in vars(api) if not each.startswith("_")]
        if name in (*public, "__all__"):
            return vars(api).get(name, public)
    raise AttributeError(f"module 'pipeline' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __getattr__("__all__")
