"""Whisper's models: from the hub or a folder, converted once for CTranslate2, which runs them."""

import json
import shutil
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from extractors.backbones.weights.hub import (
    WHISPER_FILES,
    WHISPER_REPOSITORY,
    combined_sha256,
    model_folder,
    weights_in,
)
from extractors.errors import ExtractorError, Option, Remedy
from extractors.storage.atomic import temporary_beside
from extractors.storage.downloads import cache_folder, file_sha256

DEFAULT_MODEL = WHISPER_REPOSITORY
_NAME_ANOTHER = Remedy("Give {} a size such as small, a name on the hub, or a folder.", Option("speech_model"))
# As in Whisper's own program. On the hub, "large" is the first version.
_SIZES = {"large": "large-v3", "large-v1": "large", "turbo": "large-v3-turbo"}


def full_name(name: str) -> str:
    """A folder's absolute path, or a name on the hub. A size such as "small" is one of OpenAI's."""
    name = name.strip()
    if (Path(name).expanduser() / "config.json").is_file():
        return str(Path(name).expanduser().resolve())
    if "/" in (name := name.removeprefix("hf:")):
        return name
    size = name.lower().removeprefix("whisper-")
    return f"distil-whisper/{size}" if size.startswith("distil-") else f"openai/whisper-{_SIZES.get(size, size)}"


def source_folder(name: str) -> Path:
    """The model in the format of transformers, downloaded if need be. `name` is a full one."""
    folder = Path(name) if Path(name).is_absolute() else model_folder(name, WHISPER_FILES, what="a Whisper model")
    missing = [file for file in WHISPER_FILES if not any(folder.glob(file))] + ["weights"] * (not weights_in(folder))
    with suppress(OSError, ValueError, AttributeError):
        if not missing and json.loads((folder / "config.json").read_bytes()).get("model_type") == "whisper":
            return folder
    lacks = f": it lacks {', '.join(missing).replace('*', '')}" if missing else ""
    raise ExtractorError(f"{name} is not a whole Whisper model in the format of transformers{lacks}.", _NAME_ANOTHER)


def whisper_folder(name: str = DEFAULT_MODEL) -> Path:
    """The converted model, with 8-bit weights."""
    source = source_folder(name)
    folder = cache_folder() / "whisper" / combined_sha256([*map(file_sha256, weights_in(source))])[:20]
    if not folder.is_dir():
        _convert(source, folder)
    return folder


def _convert(source: Path, folder: Path) -> None:
    from ctranslate2.converters import TransformersConverter
    from transformers import WhisperConfig, WhisperFeatureExtractor
    from transformers.utils import logging

    logging.disable_progress_bar()
    temporary = temporary_beside(folder)
    try:
        TransformersConverter(str(source)).convert(str(temporary), quantization="int8")
        shutil.copyfile(source / "tokenizer.json", temporary / "tokenizer.json")
        WhisperFeatureExtractor.from_pretrained(source).save_pretrained(temporary)
        _mend_alignment_heads(temporary / "config.json", WhisperConfig.from_pretrained(source))
        temporary.rename(folder)
    except Exception as error:  # Each library that reads a part of the model has errors of its own.
        if not folder.is_dir():  # Or else another process was first.
            raise ExtractorError(f"The Whisper model in {source} could not be converted: {error}") from error
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def _mend_alignment_heads(path: Path, model: Any) -> None:
    """A distilled model may list its teacher's heads, in layers that it lacks, and CTranslate2 crashes on those."""
    settings, layers = json.loads(path.read_bytes()), model.decoder_layers
    if any(layer >= layers for layer, _ in settings["alignment_heads"]):
        # The converter's own choice, for a model that lists none.
        settings["alignment_heads"] = [*product(range(layers // 2, layers), range(model.decoder_attention_heads))]
        path.write_text(json.dumps(settings))
