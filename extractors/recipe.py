"""The settings that define a feature. Features are interchangeable only if their recipes are equal."""

import hashlib
import json
from functools import cache
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Sampling(_Frozen):
    """Which frames make a row.

    Row k covers [k, k + 1) * stride_seconds, cut at the video's end. Its window of frames is centred on that span.
    """

    stride_seconds: float = Field(gt=0, allow_inf_nan=False)
    frames_per_window: int = Field(default=1, ge=1)
    frames_per_second: float = Field(default=30.0, gt=0)


class Resize(_Frozen):
    """How an upright, square-pixel RGB frame is brought to a backbone's size: resized, then cropped at the centre.

    `size` is (height, width), or the length of the short side when the aspect ratio is kept.
    """

    size: tuple[int, int] | int
    crop: int | None = None
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"
    antialias: bool = True


class Recipe(_Frozen):
    """Everything that decides a row's value, and nothing about how it was computed (device, precision, decoder)."""

    backbone: str
    weights_sha256: str
    layer: str
    dimension: int
    sampling: Sampling
    resize: Resize
    channel_order: Literal["rgb", "bgr"]
    # On the 0-255 scale, in `channel_order`.
    mean: tuple[float, float, float]
    std: tuple[float, float, float]

    @property
    def id(self) -> str:
        """A short, stable name that is safe as a folder's."""
        return _id_of(self)

    def __str__(self) -> str:
        """The backbone's name, and whatever is unusual about the recipe."""
        unusual = [self.layer] if self.layer == "fc6" else []
        unusual += [f"every {self.sampling.stride_seconds:g} s"] if self.sampling.stride_seconds != 1 else []
        return self.backbone + (f" ({', '.join(unusual)})" if unusual else "")


@cache
def _id_of(recipe: Recipe) -> str:
    # A local model's path is left out, since the hash of its weights identifies it wherever it is.
    family = recipe.backbone.partition(":")[0]
    meaning = json.dumps(recipe.model_dump() | {"backbone": family}, sort_keys=True)
    return f"{family}-{hashlib.sha256(meaning.encode()).hexdigest()[:10]}"
