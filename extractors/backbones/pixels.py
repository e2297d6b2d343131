"""A backbone without weights: a row is a thumbnail of the frame. It knows where colours are, and nothing else."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from extractors.backbones.base import Backbone, BackboneInfo, Compute, Family, choose_layer
from extractors.devices import resolve_device
from extractors.errors import ExtractorError
from extractors.recipe import Recipe, Resize, Sampling

_CELLS = 8
_CELL_PIXELS = 4


class Pixels(Family):
    info = BackboneInfo(
        name="pixels",
        description="An 8x8 thumbnail of colours, with no weights: for trying a set-up",
        dimension=_CELLS * _CELLS * 3,
        download_megabytes=0,
        gflops_per_video_second=0,
        licence="MIT",
    )

    def recipe(self, name: str, weights: Path | None, layer: str | None) -> Recipe:
        if weights is not None:
            raise ExtractorError(f"The pixels backbone has no weights, so it can't use {weights}.")
        return Recipe(
            backbone=name,
            weights_sha256="",
            layer=choose_layer(name, layer, ["thumbnail"]),
            dimension=self.info.dimension,
            sampling=Sampling(stride_seconds=1),
            resize=Resize(size=(_CELLS * _CELL_PIXELS, _CELLS * _CELL_PIXELS)),
            channel_order="rgb",
            mean=(127.5, 127.5, 127.5),
            std=(127.5, 127.5, 127.5),
        )

    def find_weights(self, recipe: Recipe, weights: Path | None) -> None:
        return None

    def load(self, recipe: Recipe, weights: Path | None, compute: Compute) -> Backbone:
        if compute.device != "auto":
            resolve_device(compute.device)
        return _Thumbnails(recipe, {"device": "cpu", "precision": "float32", "runtime": "numpy"}, batch_size=64)


class _Thumbnails(Backbone):
    def start(self, frames: np.ndarray, indexes: np.ndarray) -> Callable[[], np.ndarray]:
        cells = frames[indexes[:, 0]].reshape(-1, _CELLS, _CELL_PIXELS, _CELLS, _CELL_PIXELS, 3).mean(axis=(2, 4))
        if self.recipe.channel_order == "bgr":
            cells = cells[..., ::-1]
        rows = ((cells - self.recipe.mean) / self.recipe.std).reshape(len(indexes), -1).astype(np.float32)
        return lambda: rows
