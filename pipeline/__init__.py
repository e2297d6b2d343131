"""Give it a video and a sentence, and it finds the moment.

    result = pipeline.localize("kitchen.mp4", "a woman slices a kiwi")

Everything public is named here.
"""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline._api import InputError, Match, Moment, PipelineError, Result, Video, localize, search

__all__ = ["InputError", "Match", "Moment", "PipelineError", "Result", "Video", "localize", "search"]

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    # On first use, so that `pipeline --help` doesn't wait for numpy.
    if name not in __all__:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    from pipeline import _api

    return getattr(_api, name)


def __dir__() -> list[str]:
    return __all__
