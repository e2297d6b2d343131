"""Whisper's models: from the hub or a folder, converted once for CTranslate2, which runs them."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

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
_COPIED_FILES = ["tokenizer.json", "preprocessor_config.json"]


def full_name(name: str) -> str:
    """A folder's absolute path, or a name on the hub. A size such as "small" is one of OpenAI's."""
    name = name.strip()
    if (Path(name).expanduser() / "config.json").is_file():
        return str(Path(name).expanduser().resolve())
    name = name.removeprefix("hf:")
    return name if "/" in name else f"openai/whisper-{name.lower().removeprefix('whisper-')}"


def source_folder(name: str) -> Path:
    """The model in the format of transformers, downloaded if need be. `name` is a full one."""
    folder = Path(name) if Path(name).is_absolute() else model_folder(name, WHISPER_FILES, what="a Whisper model")
    with suppress(OSError, ValueError, AttributeError):
        is_whole = weights_in(folder) and all((folder / file).is_file() for file in WHISPER_FILES)
        if is_whole and json.loads((folder / "config.json").read_bytes()).get("model_type") == "whisper":
            return folder
    raise ExtractorError(f"{name} is not a whole Whisper model in the format of transformers.", _NAME_ANOTHER)


def whisper_folder(name: str = DEFAULT_MODEL) -> Path:
    """The converted model, with 8-bit weights."""
    source = source_folder(name)
    folder = cache_folder() / "whisper" / combined_sha256([*map(file_sha256, weights_in(source))])[:20]
    if not folder.is_dir():
        _convert(source, folder)
    return folder


def _convert(source: Path, folder: Path) -> None:
    from ctranslate2.converters import TransformersConverter
    from transformers.utils import logging

    logging.disable_progress_bar()
    temporary = temporary_beside(folder)
    try:
        TransformersConverter(str(source)).convert(str(temporary), quantization="int8")
        for name in _COPIED_FILES:
            shutil.copyfile(source / name, temporary / name)
        temporary.rename(folder)
    except Exception as error:  # Each library that reads a part of the model has errors of its own.
        if not folder.is_dir():  # Or else another process was first.
            raise ExtractorError(f"The Whisper model in {source} could not be converted: {error}") from error
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
