"""Finding weights by their hash: where the user says, where they were last seen, or by download."""

import contextlib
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


def check_hash(recipe: Recipe, weights: Path, sha256: str) -> None:
    if sha256 != recipe.weights_sha256:
        raise ExtractorError(
            f"{weights} does not hold the weights of {recipe.backbone} that these features were made with: "
            f"its SHA-256 begins {sha256[:12]}, not {recipe.weights_sha256[:12]}.",
            Remedy("Name the right ones with {}.", Option("weights")),
        )


def not_published(recipe: Recipe, placeholder: str) -> DownloadError:
    return DownloadError(
        f"These features were made with {recipe.backbone} weights other than the published ones, so the weights "
        f"can't be downloaded. Their SHA-256 begins {recipe.weights_sha256[:12]}.",
        Remedy("Pass them with {}.", Option("weights", placeholder)),
    )


def download(published: Download) -> Path:
    try:
        return fetch(published)
    except DownloadError as error:
        raise DownloadError(error.reason, Remedy("If you have a copy, pass {}.", Option("weights", "FILE"))) from error


def find_file(recipe: Recipe, weights: Path | None, published: Download) -> Path:
    """The file with the recipe's hash."""
    if weights is None:
        last_seen = Path(recall(recipe.weights_sha256).get("path", ""))
        with contextlib.suppress(ExtractorError):
            if hash_of(last_seen) == recipe.weights_sha256:
                return last_seen
        if not recipe.weights_sha256.startswith(published.sha256 or ""):
            raise not_published(recipe, "FILE")
        weights = download(published)
    check_hash(recipe, weights, hash_of(weights))
    remember(recipe.weights_sha256, path=str(weights.resolve()))
    return weights


def _note(sha256: str) -> Path:
    # A recipe may come from somebody else's checkpoint, so its hash is not trusted to be a plain file name.
    return cache_folder() / "known-weights" / f"{''.join(filter(str.isalnum, sha256))[:64]}.json"
