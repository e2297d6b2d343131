"""Everything that can be downloaded ahead of an offline run, by name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from extractors.backbones import catalogue, ensure_weights, resolve_recipe
from extractors.errors import ExtractorError
from extractors.text.glove import PUBLIC_SETS, glove_file
from extractors.text.sentence_encoder import sentence_encoder_folder

# Returns where the download lies, or None if there is nothing to download.
Fetcher = Callable[[], Path | None]

# The backbone of `extract`, the one for zero-shot answers, and the word vectors of `train`.
DEFAULT_NAMES = ("c3d", "siglip2", "6B")


def _backbone(name: str) -> Path | None:
    return ensure_weights(resolve_recipe(name))


_FETCHERS: dict[str, Fetcher] = {
    **{info.name: partial(_backbone, info.name) for info in catalogue()},
    **{name: partial(glove_file, name) for name in PUBLIC_SETS},
    "sentence-encoder": sentence_encoder_folder,
}


def fetcher(name: str) -> Fetcher:
    """The function that downloads `name`, unless it is cached already, and verifies it."""
    if name.startswith("hf:"):
        return partial(_backbone, name)
    if name not in _FETCHERS:
        raise ExtractorError(f"There is no download called {name!r}. Choose from {', '.join(_FETCHERS)}.")
    return _FETCHERS[name]
