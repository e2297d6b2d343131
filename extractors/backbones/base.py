"""The interfaces that a backbone implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from extractors.errors import ExtractorError, Option, Remedy
from extractors.recipe import Recipe


@dataclass(frozen=True)
class BackboneInfo:
    """A line of the catalogue. The cost counts a multiply-add as two operations, at one row a second."""

    name: str
    description: str
    dimension: int
    download_megabytes: float
    gflops_per_video_second: float
    licence: str
    has_text_encoder: bool = False


@dataclass(frozen=True)
class Compute:
    """How rows are to be computed. None of it changes what they mean."""

    device: str = "auto"
    fast: bool = False
    threads: int | None = None
    # float32, even where half precision is quicker.
    full_precision: bool = False


@dataclass
class Backbone(ABC):
    """A loaded network that turns windows of frames into feature rows."""

    recipe: Recipe
    computed_with: dict[str, str]
    # Its preferred number of windows in a batch, and of videos to decode in parallel.
    batch_size: int = field(default=1, kw_only=True)
    decoders: int = field(default=1, kw_only=True)
    # Whether frames that look like their neighbours are to get blended rows, in place of computed ones.
    skips_similar_frames: bool = field(default=False, kw_only=True)
    # What the user should be told, such as that the GPU failed its check.
    warnings: list[str] = field(default_factory=list, kw_only=True)

    @abstractmethod
    def start(self, frames: np.ndarray, indexes: np.ndarray) -> Callable[[], np.ndarray]:
        """Begin what `encode` does, and return a function that waits for the rows."""

    def encode(self, frames: np.ndarray, indexes: np.ndarray) -> np.ndarray:
        """Float32 (B, D) rows for uint8 RGB `frames` (F, H, W, 3), of which `indexes` (B, T) picks each window's."""
        return self.start(frames, indexes)()


class TextEncoder(Protocol):
    # What the user should be told. `encode` may add to it.
    warnings: list[str]

    def encode(self, sentences: Sequence[str]) -> np.ndarray:
        """Float32 (n, D) in the space of the backbone's rows, not normalised. Safe to call from several threads."""


class Family(ABC):
    """A registry entry. Making one, and every method but the two that load, must not import torch."""

    info: BackboneInfo

    @abstractmethod
    def recipe(self, name: str, weights: Path | None, layer: str | None) -> Recipe:
        """The recipe at one row a second."""

    @abstractmethod
    def find_weights(self, recipe: Recipe, weights: Path | None) -> Path | None:
        """The file or folder that holds the recipe's weights, downloaded if need be, and verified."""

    @abstractmethod
    def load(self, recipe: Recipe, weights: Path | None, compute: Compute) -> Backbone: ...

    def load_text_encoder(self, recipe: Recipe, weights: Path | None, device: str) -> TextEncoder:
        raise ExtractorError(
            f"{recipe.backbone} features can't be compared with text before training.",
            Remedy("Train a model on them, or use {}.", Option("backbone", "siglip2")),
        )


def choose_layer(backbone: str, asked: str | None, layers: Sequence[str]) -> str:
    """`asked` if the backbone has it; by default the first of `layers`."""
    if asked is not None and asked not in layers:
        raise ExtractorError(f"{backbone} has no feature layer {asked!r}. Choose from {', '.join(layers)}.")
    return asked or layers[0]


def frame_size(recipe: Recipe) -> tuple[int, int]:
    """The height and width of the frames that a backbone is given."""
    size = recipe.resize.crop or recipe.resize.size
    return (size, size) if isinstance(size, int) else size
