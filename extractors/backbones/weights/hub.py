"""Model folders from the Hugging Face hub. A model that is already in its cache costs no network wait."""

import hashlib
import io
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from glob import escape
from pathlib import Path
from typing import Any

from extractors.errors import DownloadError, ExtractorError, Option, Remedy
from extractors.storage.downloads import TIMEOUT_SECONDS, describe_failure, download_progress, file_sha256

# The hub's client and transformers read this when they are imported, which is always after this module.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

SIGLIP2_REPOSITORY = "google/siglip2-base-patch16-224"
SENTENCE_ENCODER_REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER_REPOSITORY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
WHISPER_REPOSITORY = "openai/whisper-base"


@dataclass(frozen=True)
class Pin:
    """The commit to download, so that a new upload changes nothing, and two hashes of its model.safetensors."""

    revision: str
    # A download is checked against the first. The second recognises a copy that was in the cache already.
    sha256: str
    xxh3_128: str


PINS = {
    WHISPER_REPOSITORY: Pin(
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
        "897760122126721f3c5129db76c7d8d0",
    ),
    SIGLIP2_REPOSITORY: Pin(
        "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
        "343b47fb51df9990409328ff90124746",
    ),
    SENTENCE_ENCODER_REPOSITORY: Pin(
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        "340d94e989ceea9234cb29e344fee166",
    ),
    MULTILINGUAL_ENCODER_REPOSITORY: Pin(
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
        "4281c567279c8953312b19a4fece4e4a",
    ),
}

# A usable folder has weights, a vocabulary, and a file for each of these patterns.
TEXT_FILES = ("config.json", "tokenizer_config.json")
IMAGE_TEXT_FILES = (*TEXT_FILES, "*processor_config.json")
WHISPER_FILES = (*IMAGE_TEXT_FILES, "generation_config.json", "tokenizer.json")
_VOCABULARIES = ("tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt")
_SETTINGS_FILES = (*IMAGE_TEXT_FILES, *_VOCABULARIES, "special_tokens_map.json", "merges.txt", "*.index.json")
_ADVICE: dict[int | None, str] = {
    401: "Renew or remove your token (HF_TOKEN, or `hf auth login`)",
    403: "Ask for access on the model's page",
    404: "Check the model's name",
}
# In order of preference. The .bin files are read as tensors only.
_WEIGHTS_FILES = ("model.safetensors", "model-*-of-*.safetensors", "pytorch_model.bin", "pytorch_model-*-of-*.bin")


def weights_in(folder: Path) -> list[Path]:
    """A model folder's weights files; none if a shard is missing."""
    for pattern in _WEIGHTS_FILES:
        files = sorted(path for path in folder.glob(pattern) if path.is_file())
        if files and ("-of-" not in pattern or files[0].stem.endswith(f"-of-{len(files):05d}")):
            return files
    return []


def combined_sha256(hashes: Sequence[str]) -> str:
    """The hash of a model's weights, from those of its shards."""
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()


def model_folder(
    repository: str,
    needs: Sequence[str] = IMAGE_TEXT_FILES,
    sha256: str | None = None,
    what: str = "a SigLIP or CLIP model",
) -> Path:
    """The folder of a model on the hub, downloaded unless the cache has all of it undamaged.

    A cached revision will do if its weights have the hash `sha256`, or the pinned one. `what` it should be is
    for the error when it lacks some of what it `needs`.
    """
    return _cached(repository, needs, sha256) or _download(repository, needs, what)


def _cached(repository: str, needs: Sequence[str], sha256: str | None) -> Path | None:
    # The client's own look-up imports its HTTP stack, which takes longer than answering a query.
    from huggingface_hub.constants import HF_HUB_CACHE

    model = Path(HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}"
    pin, usual = PINS.get(repository), None
    with suppress(OSError, ValueError):
        usual = pin.revision if pin else (model / "refs" / "main").read_text().strip()
    wanted = sha256 or (pin.sha256 if pin else None)
    hash_of = partial(file_sha256, by_xxh3={pin.xxh3_128: pin.sha256} if pin else {})
    for folder in sorted(model.glob("snapshots/*"), key=lambda folder: folder.name != usual):
        # Another program may have fetched only some of the files.
        if not (all(any(folder.glob(pattern)) for pattern in needs) and (weights := weights_in(folder))):
            continue
        if not any((folder / name).is_file() for name in _VOCABULARIES):
            continue
        is_wanted = combined_sha256([*map(hash_of, weights)]) == wanted if wanted else folder.name == usual
        if is_wanted and not _damaged(folder, {weights[0].name: wanted} if wanted and len(weights) == 1 else {}):
            return folder
    return None


def _damaged(folder: Path, known: dict[str, str]) -> list[str]:
    """The files whose SHA-256 is not the `known` one, or else not the one that the cache has stored them under."""
    # Only the first link is named after the SHA-256. It may lead to a second, which is named after the Xet hash.
    stored = {path.name: path.readlink().name for path in folder.iterdir() if path.is_symlink() and path.is_file()}
    expected = {name: blob for name, blob in stored.items() if re.fullmatch("[0-9a-f]{64}", blob)} | known
    return [name for name, sha256 in expected.items() if file_sha256(folder / name) != sha256]


def _download(repository: str, needs: Sequence[str], what: str) -> Path:
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

    pin = PINS.get(repository)
    revision = pin.revision if pin else "main"
    try:
        listing = _listing(repository, revision)
        settings, weights = _choose_files(repository, [file.rfilename for file in listing], needs, what)
        known = {f.rfilename: f.lfs.sha256 for f in listing if f.lfs and f.rfilename in settings + weights}
        known |= {"model.safetensors": pin.sha256} if pin else {}
        with download_progress(repository, sum(f.size or 0 for f in listing if f.rfilename in weights)) as reach:
            download = partial(snapshot_download, repository, revision=revision)
            download(allow_patterns=[*map(escape, settings)], tqdm_class=_bar(lambda _: None))
            # The weights come last, so that a folder that has them is known to be complete.
            folder = Path(download(allow_patterns=[*map(escape, weights)], tqdm_class=_bar(reach)))
            if damaged := _damaged(folder, known):
                download(allow_patterns=[*map(escape, damaged)], tqdm_class=_bar(reach), force_download=True)
        if damaged := _damaged(folder, known):
            raise ValueError(f"{damaged[0]} arrived damaged twice")
        return folder
    except ExtractorError:
        raise
    except Exception as error:  # The client raises its HTTP library's errors, which change with its version.
        if not pin and isinstance(error, HFValidationError | RepositoryNotFoundError):
            raise ExtractorError(
                f"{repository!r} is neither a folder nor a model that the hub lets you read."
            ) from error
        remedy = Remedy("Or pass a copy of its folder with {}.", Option("weights"))
        status = getattr(getattr(error, "response", None), "status_code", None)
        advice = _ADVICE.get(status, "Try again later" if status else "Check the network")
        raise DownloadError(
            f"Could not download {repository} {describe_failure(constants.ENDPOINT, error)}.\n"
            f"{advice}, or set HF_ENDPOINT to a mirror.",
            remedy if needs == IMAGE_TEXT_FILES else None,
        ) from error


def _listing(repository: str, revision: str) -> list[Any]:
    """As `model_info`, which gives up at the first 429 or 503. Without a network this one fails at once too."""
    from huggingface_hub import ModelInfo, constants, utils

    utils.validate_repo_id(repository)
    url, headers = f"{constants.ENDPOINT}/api/models/{repository}/revision/{revision}", utils.build_hf_headers()
    response = utils.http_backoff(
        "GET", url, retry_on_exceptions=(), params={"blobs": True}, headers=headers, timeout=TIMEOUT_SECONDS
    )
    utils.hf_raise_for_status(response)
    return ModelInfo(**response.json()).siblings or []


def _choose_files(repository: str, names: list[str], needs: Sequence[str], what: str) -> tuple[list[str], list[str]]:
    """The settings files, and the weights in the best format that the repository has."""

    def matching(*patterns: str) -> list[str]:
        return [name for name in names if "/" not in name and any(fnmatch(name, pattern) for pattern in patterns)]

    weights = next(filter(None, map(matching, _WEIGHTS_FILES)), None)
    # Features can be extracted without a tokenizer.
    if not weights or not all(matching(pattern) for pattern in needs if pattern != "tokenizer_config.json"):
        raise ExtractorError(f"{repository} is not {what} in the format of transformers.")
    return matching(*_SETTINGS_FILES, *needs, "tokenizer*"), weights


def _bar(reach: Callable[[int], None]) -> Any:
    """The client reports progress only to a tqdm class. This one prints nothing, and passes the bytes on."""
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, name: str | None = None, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})

        def update(self, n: float | None = 1) -> None:
            super().update(n or 0)
            if self.unit == "B" and self.total:
                reach(int(min(self.n, self.total)))

    return Bar
