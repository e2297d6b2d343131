"""Everything that can be downloaded ahead of an offline run, by name."""

from collections.abc import Callable
from pathlib import Path

from extractors.backbones import catalogue, ensure_weights, resolve_recipe
from extractors.errors import ExtractorError
from extractors.text.glove import PUBLIC_SETS, glove_file
from extractors.text.sentence_encoder import MULTILINGUAL_MODEL_NAME, sentence_encoder_folder
from extractors.timed_text.whisper_models import DEFAULT_MODEL, full_name, whisper_folder

# The backbone of `extract`, the one for zero-shot answers, and the word vectors of `train`.
DEFAULT_NAMES = ("c3d", "siglip2", "6B")


def fetcher(name: str) -> Callable[[], Path | None]:
    """A function that downloads and verifies `name`, and returns its path; None if there is nothing to download."""
    backbones = [info.name for info in catalogue()]
    if name in backbones or name.startswith("hf:"):
        return lambda: ensure_weights(resolve_recipe(name))
    if name in PUBLIC_SETS:
        return lambda: glove_file(name)
    if name == "sentence-encoder":
        return sentence_encoder_folder
    if name == "multilingual-encoder":
        return lambda: sentence_encoder_folder(MULTILINGUAL_MODEL_NAME)
    if name.partition(":")[0] == "whisper":
        return lambda: whisper_folder(full_name(name.partition(":")[2] or DEFAULT_MODEL))
    choices = ", ".join([*backbones, *PUBLIC_SETS, "sentence-encoder", "multilingual-encoder", "whisper"])
    raise ExtractorError(f"There is no download called {name!r}. Choose from {choices}.")
