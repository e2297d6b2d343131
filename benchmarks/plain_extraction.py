"""Extraction as a competent user would write it: decord, full-size frames, eager float32, in batches."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


def c3d(weights: Path, device: str) -> Callable[[list[Path]], np.ndarray]:
    tensors = torch.load(weights, map_location=device, weights_only=True)
    mean = torch.tensor([104.0, 117.0, 128.0], device=device).view(3, 1, 1, 1)

    def conv(x: Tensor, *names: str) -> Tensor:
        for name in names:
            x = functional.conv3d(x, tensors[f"conv{name}.conv.weight"], tensors[f"conv{name}.conv.bias"], 1, 1).relu_()
        return x

    def prepare(window: np.ndarray) -> Tensor:
        frames = torch.from_numpy(window).to(device).permute(0, 3, 1, 2).float()
        height, width = (side * 128 // min(frames.shape[2:]) for side in frames.shape[2:])
        top, left = round((height - 112) / 2), round((width - 112) / 2)
        small = functional.interpolate(frames, (height, width), mode="bilinear")
        return small[:, :, top : top + 112, left : left + 112].transpose(0, 1) - mean

    def encode(windows: np.ndarray) -> Tensor:
        x = functional.max_pool3d(conv(torch.stack([prepare(window) for window in windows]), "1a"), (1, 2, 2))
        x = functional.max_pool3d(conv(x, "2a"), 2)
        x = functional.max_pool3d(conv(x, "3a", "3b"), 2)
        x = functional.max_pool3d(conv(x, "4a", "4b"), 2)
        x = functional.max_pool3d(conv(x, "5a", "5b"), 2, padding=(0, 1, 1)).flatten(1)
        for name in ("fc6", "fc7"):
            x = functional.linear(x, tensors[f"{name}.weight"], tensors[f"{name}.bias"]).relu_()
        return x

    return lambda videos: _extract(videos, encode, frames_per_window=16, batch_size=4 if device == "cpu" else 16)


def siglip2(folder: Path, device: str, model: Any = None) -> Callable[[list[Path]], np.ndarray]:
    from transformers import AutoImageProcessor, AutoModel

    processor, model = AutoImageProcessor.from_pretrained(folder), model or AutoModel.from_pretrained(folder).to(device)

    def encode(windows: np.ndarray) -> Tensor:
        return model.get_image_features(**processor(list(windows[:, 0]), return_tensors="pt").to(device)).pooler_output

    return lambda videos: _extract(videos, encode, frames_per_window=1, batch_size=8 if device == "cpu" else 64)


@torch.inference_mode()
def _extract(
    videos: list[Path], encode: Callable[[np.ndarray], Tensor], frames_per_window: int, batch_size: int
) -> np.ndarray:
    """A row a second, from frames at 30 a second around its middle."""
    import decord  # Imported before CUDA has started, it can crash the process.

    rows = []
    for video in videos:
        reader = decord.VideoReader(str(video))
        shown = reader.get_frame_timestamp(range(len(reader)))
        edges = np.append(np.arange(0, shown[-1, 1] - 0.002), shown[-1, 1])
        times = (edges[:-1, None] + edges[1:, None]) / 2 + (
            np.arange(frames_per_window) - (frames_per_window - 1) / 2
        ) / 30
        numbers = np.maximum(np.searchsorted(shown[:, 0], times + 1e-4, side="right") - 1, 0)
        for batch in np.split(numbers, range(batch_size, len(numbers), batch_size)):
            frames = reader.get_batch(batch.ravel()).asnumpy()
            rows.append(encode(frames.reshape(*batch.shape, *frames.shape[1:])).cpu().numpy())
    return np.concatenate(rows)
