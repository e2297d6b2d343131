"""Finding weights by their hash: where the user says, where they were last seen, or by download."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from extractors.errors import DownloadError, ExtractorError, Option, Remedy
from extractors.recipe import Recipe
from extractors.storage.downloads import Download, cache_folder, fetch, file_sha256, read_note, write_note


def hash_of(weights: Path) -> str:
    """The SHA-256 of a file that the user named."""
    if not weights.is_file():
        raise ExtractorError(f"The weights file {weights} {'is not a file' if weights.exists() else 'does not exist'}.")
    try:
        return file_sha256(weights)
    except OSError as error:
        raise ExtractorError(f"Can't read the weights file {weights}: {error.strerror}.") from error


def remember(sha256: str, **facts: str) -> None:
    """Cache facts about these weights, such as their path."""
    if (known := recall(sha256)) | facts != known:
        write_note(_note(sha256), known | facts)


def recall(sha256: str) -> dict[str, str]:
    return read_note(_note(sha256))


def not_published(recipe: Recipe, placeholder: str) -> DownloadError:
    return DownloadError(
        f"These features were made with {recipe.backbone} weights other than the published ones, so the weights "
        f"can't be downloaded. Their SHA-256 begins {recipe.weights_sha256[:12]}.",
        Remedy("Pass them with {}.", Option("weights", placeholder)),
    )


def download(published: Download) -> Path:
    return fetch(published, Remedy("If you have a copy, pass {}.", Option("weights", "FILE")))


def find(recipe: Recipe, weights: Path | None, published: Callable[[], Path], sha256_of: Callable[[Path], str]) -> Path:
    """The file or folder with the recipe's hash."""
    if weights is None and (last_seen := recall(recipe.weights_sha256).get("path")):
        with contextlib.suppress(ExtractorError):
            return find(recipe, Path(last_seen), published, sha256_of)
    path = weights or published()
    if (sha256 := sha256_of(path)) != recipe.weights_sha256:
        raise ExtractorError(
            f"{path} does not hold the weights of {recipe.backbone} that these features were made with: "
            f"its SHA-256 begins {sha256[:12]}, not {recipe.weights_sha256[:12]}.",
            Remedy("Name the right ones with {}.", Option("weights")),
        )
    if weights:
        remember(sha256, path=str(weights.resolve()))
    return path


def find_file(recipe: Recipe, weights: Path | None, published: Download) -> Path:
    def download_if_published() -> Path:
        if not recipe.weights_sha256.startswith(published.sha256):
            raise not_published(recipe, "FILE")
        return download(published)

    return find(recipe, weights, download_if_published, hash_of)


def _note(sha256: str) -> Path:
    # A recipe may come from somebody else's checkpoint, so its hash is not trusted to be a plain file name.
    return cache_folder() / "known-weights" / f"{''.join(filter(str.isalnum, sha256))[:64]}.json"
