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
