"""Sentence vectors, each computed once and kept for all of a user's workspaces."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from extractors.errors import DamagedFileError
from extractors.recipe import Recipe
from extractors.storage.downloads import cache_folder
from extractors.storage.hdf5 import read_arrays, write_arrays
from workflows.workspace.progress import SILENT, Progress

FORMAT_VERSION = 1
_SENTENCES_PER_FILE = 256

Encode = Callable[[Sequence[str]], np.ndarray]


class EmbeddingCache:
    """One encoder's vectors, in files that are only ever added, so that processes need no lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def vectors(self, sentences: Sequence[str], encode: Encode, progress: Progress = SILENT) -> np.ndarray:
        """A row for each sentence. `encode` is called only for the distinct ones that are new."""
        keys = {sentence: _key(sentence) for sentence in sentences}
        known = self._read(set(keys.values()))
        if missing := [sentence for sentence, key in keys.items() if key not in known]:
            with progress.task("Encoding sentences", len(missing), "sentences") as advance:
                for first in range(0, len(missing), _SENTENCES_PER_FILE):
                    batch = missing[first : first + _SENTENCES_PER_FILE]
                    new = dict(zip((keys[sentence] for sentence in batch), encode(batch), strict=True))
                    with suppress(OSError):  # A read-only or full cache only costs time.
                        self._write(new)
                    known |= new
                    advance(len(batch))
        return np.stack([known[keys[sentence]] for sentence in sentences])

    def _read(self, wanted: set[str]) -> dict[str, np.ndarray]:
        known: dict[str, np.ndarray] = {}
        for path in sorted(self.folder.glob("*.h5")):
            with suppress(DamagedFileError, FileNotFoundError):
                arrays, _ = read_arrays(path, FORMAT_VERSION)
                stored = zip(arrays["keys"].astype(str), arrays["vectors"], strict=True)
                known |= {key: vector.copy() for key, vector in stored if key in wanted}
            if len(known) == len(wanted):
                break
        return known

    def _write(self, vectors: dict[str, np.ndarray]) -> None:
        arrays = {"keys": np.array(list(vectors), dtype="S"), "vectors": np.stack(list(vectors.values()))}
        write_arrays(self.folder / f"{_key(''.join(vectors))}.h5", FORMAT_VERSION, arrays, {})


def text_encoder_cache(recipe: Recipe) -> EmbeddingCache:
    return EmbeddingCache(cache_folder() / "sentences" / recipe.weights_sha256[:16])


def _key(sentence: str) -> str:
    return hashlib.sha256(sentence.encode(errors="surrogatepass")).hexdigest()[:32]
