"""Model folders from the Hugging Face hub. A model that is already in its cache costs no network wait."""

import os
import re
from fnmatch import fnmatch
from pathlib import Path

from extractors.downloads import file_sha256
from extractors.errors import DownloadError, ExtractorError

_FIRST_ANSWER_SECONDS = 8
_SHA256 = re.compile("[0-9a-f]{64}")
_SETTINGS_FILES = (
    "config.json",
    "preprocessor_config.json",
    "processor_config.json",
    "tokenizer*",
    "special_tokens_map.json",
    "spiece.model",
    "vocab.json",
    "merges.txt",
    "model.safetensors.index.json",
)
# In order of preference. The last is read as tensors only.
_WEIGHTS_FILES = ("model.safetensors", "model-*-of-*.safetensors", "pytorch_model.bin")


def switch_off_telemetry() -> None:
    """The hub's client reads this once, so call it before importing that or transformers."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def weights_in(folder: Path) -> list[Path]:
    """A model folder's weights files; none if a shard is missing."""
    for pattern in _WEIGHTS_FILES:
        files = sorted(path for path in folder.glob(pattern) if path.is_file())
        if files and ("-of-" not in pattern or files[0].stem.endswith(f"-of-{len(files):05d}")):
            return files
    return []


def model_folder(repository: str) -> Path:
    """The folder of a model on the hub, downloaded unless the cache has all of it undamaged."""
    switch_off_telemetry()
    folder = _cached(repository)
    if folder is None or _damaged(folder):
        folder = _download(repository, again=_damaged(folder) if folder else [])
        if damaged := _damaged(folder):
            raise DownloadError(f"{damaged[0]} of {repository} arrived damaged. Try again.")
    return folder


def _damaged(folder: Path) -> list[str]:
    """The cache keeps a large file under its SHA-256, and links to it by name."""
    blobs = {path.name: path.resolve() for path in folder.iterdir() if path.is_file()}
    return [name for name, blob in blobs.items() if _SHA256.fullmatch(blob.name) and file_sha256(blob) != blob.name]


def _cached(repository: str) -> Path | None:
    # The client's own look-up imports its HTTP stack, which takes longer than answering a query.
    from huggingface_hub.constants import HF_HUB_CACHE

    model = Path(HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}"
    try:
        folder = model / "snapshots" / (model / "refs" / "main").read_text().strip()
    except (OSError, ValueError):
        return None
    # Another program may have fetched the model without its processor or tokenizer.
    has_processor = any(folder.glob("*processor_config.json")) and (folder / "tokenizer_config.json").is_file()
    return folder if has_processor and (folder / "config.json").is_file() and weights_in(folder) else None


def _download(repository: str, again: list[str]) -> Path:
    from huggingface_hub import hf_hub_download, model_info
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

    try:
        # Asked first, since a download retries for a long time before it admits that there is no network.
        names = [file.rfilename for file in model_info(repository, timeout=_FIRST_ANSWER_SECONDS).siblings or []]
        settings = [name for name in names if any(fnmatch(name, pattern) for pattern in _SETTINGS_FILES)]
        by_format = ([name for name in names if fnmatch(name, pattern)] for pattern in _WEIGHTS_FILES)
        weights = next(filter(None, by_format), [])
        if not weights or "config.json" not in settings or not any("processor_config" in name for name in settings):
            raise ExtractorError(f"{repository} is not a SigLIP or CLIP model in the format of transformers.")
        # Weights come last, so that a folder that has them has everything.
        files = [hf_hub_download(repository, name, force_download=name in again) for name in settings + weights]
        return Path(files[-1]).parent
    except ExtractorError:
        raise
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise ExtractorError(f"{repository!r} is neither a folder nor a model that the hub lets you read.") from error
    except Exception as error:  # The client raises its HTTP library's errors, which change with its version.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise DownloadError(
            f"Can't download {repository} from the Hugging Face hub: {cause}\n"
            "Check the network, set HF_ENDPOINT to a mirror, or pass a copy of its folder with --weights."
        ) from error
