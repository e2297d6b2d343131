"""Resizing RGB frames the way that backbones were trained with. The decoders' own scaling changes the features."""

from functools import lru_cache
from typing import Literal

import numpy as np
from PIL import Image

Interpolation = Literal["bilinear", "bicubic"]
Size = tuple[int, int]
"""Height and width."""

_PILLOW_FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


def scaled_size(size: Size, target: Size | int) -> Size:
    """`target` itself, or `size` with its short side brought to it, rounded down as torchvision does."""
    if not isinstance(target, int):
        return target
    return target * size[0] // min(size), target * size[1] // min(size)


def resample(
    pixels: np.ndarray, size: Size, interpolation: Interpolation = "bilinear", antialias: bool = True
) -> np.ndarray:
    """Equal, within rounding, to `torch.nn.functional.interpolate` with the same settings."""
    if pixels.shape[:2] == size:
        return pixels
    if antialias:
        return np.asarray(Image.fromarray(pixels).resize(size[::-1], _PILLOW_FILTERS[interpolation]))
    # Pillow always antialiases. Without it each pixel needs only two or four neighbours on each axis.
    sources, weights = _taps(pixels.shape[0], size[0], interpolation, channels=1)
    rows = sum(pixels[at] * weight[:, None, None] for at, weight in zip(sources, weights, strict=True))
    flat = np.reshape(rows, (size[0], -1))
    sources, weights = _taps(pixels.shape[1], size[1], interpolation, channels=3)
    mixed = sum(flat.take(at, axis=1) * weight for at, weight in zip(sources, weights, strict=True))
    return np.clip(mixed + 0.5, 0, 255).astype(np.uint8).reshape(*size, 3)


def centre_crop(pixels: np.ndarray, side: int) -> np.ndarray:
    top, left = (round((length - side) / 2) for length in pixels.shape[:2])
    return pixels[top : top + side, left : left + side]


@lru_cache(maxsize=16)
def _taps(length: int, new_length: int, interpolation: Interpolation, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """(taps, new_length * channels) source positions and weights, along an axis with interleaved channels."""
    centres = (np.arange(new_length) + 0.5) * length / new_length - 0.5
    reach = 1 if interpolation == "bilinear" else 2
    sources = np.floor(centres).astype(np.intp) + np.arange(1 - reach, reach + 1)[:, None]
    x = np.abs(sources - centres)
    # The cubic is Keys's with a = -0.75, as in torch and OpenCV.
    cubic = np.where(x <= 1, (1.25 * x - 2.25) * x * x + 1, -0.75 * (((x - 5) * x + 8) * x - 4))
    weights = 1 - x if interpolation == "bilinear" else cubic
    positions = sources.clip(0, length - 1)[:, :, None] * channels + np.arange(channels)
    return positions.reshape(2 * reach, -1), weights.astype(np.float32).repeat(channels, axis=1)
