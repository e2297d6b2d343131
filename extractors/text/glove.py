"""GloVe word vectors from a text file, a zip or a download, parsed once into HDF5."""

import io
import itertools
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from extractors.errors import DamagedFileError, ExtractorError, Option, Remedy
from extractors.storage.downloads import Download, cache_folder, fetch, file_sha256
from extractors.storage.hdf5 import Spool, opened, read_arrays, write_arrays

FORMAT_VERSION = 1
_LINES_PER_BLOCK = 10_000

PUBLIC_SETS = {
    "6B": Download(
        "glove.6B.zip",
        (
            "https://huggingface.co/stanfordnlp/glove/resolve/1db2080b2d94def6e5b0386a523102f9d8849e9d/glove.6B.zip",
            "https://nlp.stanford.edu/data/glove.6B.zip",
        ),
        "6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837",
        other_sha256=("617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb",),
        title="the GloVe 6B word vectors",
    ),
    "840B": Download(
        "glove.840B.300d.zip",
        ("https://nlp.stanford.edu/data/glove.840B.300d.zip",),
        "c06db255e65095393609f19a4cfca20bf3a71e20cc53e892aafa490347e3849f",
        title="the GloVe 840B word vectors",
    ),
}


def glove_file(name_or_path: str) -> Path:
    """The file that a `glove` setting means, downloaded if it names a public set."""
    if name_or_path in PUBLIC_SETS:
        text = "Give a copy with {}, or learn word vectors from the labels with {}."
        return fetch(PUBLIC_SETS[name_or_path], Remedy(text, Option("glove", "FILE"), Option("glove", "none")))
    if not Path(name_or_path).is_file():
        remedy = Remedy("{} takes a file, 6B, 840B or none.", Option("glove"))
        raise ExtractorError(f"There is no GloVe file at {name_or_path}.", remedy)
    return Path(name_or_path)


def word_table(source: Path, wanted: Sequence[str], common: int) -> tuple[list[str], np.ndarray]:
    """The `wanted` words, then the rest of the `common` commonest, with their vectors; zeros for unknown words."""
    folder = cache_folder() / "glove" / file_sha256(source)[:16]
    with suppress(FileNotFoundError, DamagedFileError):
        return _look_up(folder, wanted, common)
    _convert(source, folder)
    return _look_up(folder, wanted, common)


def _look_up(folder: Path, wanted: Sequence[str], common: int) -> tuple[list[str], np.ndarray]:
    index, _ = read_arrays(folder / "words.h5", FORMAT_VERSION)
    stored = index["words"].tobytes().decode().split("\n")
    # Files list words by falling frequency, so of two equal words the first is the one to keep.
    row_of = dict(zip(reversed(stored), range(len(stored) - 1, -1, -1), strict=True))
    # Tokens are lower-case, so a cased set's other words could never be looked up.
    commonest = itertools.islice((word for word in stored if word == word.lower()), common)
    words = list(dict.fromkeys([*wanted, *commonest]))
    rows = np.array([row_of.get(word, -1) for word in words])
    with opened(folder / "vectors.h5", FORMAT_VERSION) as file:
        dataset = file["vectors"]
        vectors = np.zeros((len(words), dataset.shape[1]), np.float32)
        head = dataset[: 2 * common]
        for position in np.flatnonzero(rows >= 0):
            vectors[position] = (head if rows[position] < len(head) else dataset)[rows[position]]
        if not np.array_equal(_row_checksums(vectors[rows >= 0]), index["checksums"][rows[rows >= 0]]):
            raise ValueError("a row's checksum is wrong")
    return words, vectors


def _convert(source: Path, folder: Path) -> None:
    words: list[str] = []
    checksums = []
    with closing(Spool(folder)) as spool, _lines(source) as lines:
        entries = _entries(source, lines)
        while block := list(itertools.islice(entries, _LINES_PER_BLOCK)):
            vectors = np.stack([vector for _, vector in block])
            words += [word for word, _ in block]
            checksums.append(_row_checksums(vectors))
            spool.append(vectors)
        if not words:
            raise ExtractorError(f"{source} holds no word vectors.")
        write_arrays(folder / "vectors.h5", FORMAT_VERSION, {"vectors": spool}, {})
    index = {"words": np.frombuffer("\n".join(words).encode(), np.uint8), "checksums": np.concatenate(checksums)}
    write_arrays(folder / "words.h5", FORMAT_VERSION, index, {"source": source.name})


def _entries(source: Path, lines: Iterable[str]) -> Iterator[tuple[str, np.ndarray]]:
    dimension = 0
    for number, line in enumerate(lines, 1):
        # Only the plain space separates: some tokens hold other white space.
        fields = line.rstrip(" \r\n").split(" ")
        is_word2vec_header = number == 1 and len(fields) == 2 and all(map(str.isdigit, fields))
        if fields == [""] or is_word2vec_header:
            continue
        dimension = dimension or len(fields) - 1
        vector = None
        with suppress(ValueError):
            vector = np.array(fields[-dimension:], np.float32) if 0 < dimension < len(fields) else None
        if vector is None or not np.isfinite(vector).all():
            expected = f"a word and {dimension or 'its'} numbers, separated by spaces"
            raise ExtractorError(f"{source}, line {number}: expected {expected}. Is it a whole GloVe file?")
        yield " ".join(fields[:-dimension]), vector


@contextmanager
def _lines(source: Path) -> Iterator[Iterable[str]]:
    if not zipfile.is_zipfile(source):
        with source.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
            yield file
        return
    try:
        with zipfile.ZipFile(source) as archive:
            # The largest member has the most dimensions: 300 in glove.6B.zip.
            member = max(archive.infolist(), key=lambda member: member.file_size)
            with io.TextIOWrapper(archive.open(member), encoding="utf-8-sig", errors="replace", newline="\n") as file:
                yield file
    except (zipfile.BadZipFile, zlib.error, ValueError) as error:
        raise ExtractorError(f"{source} is a damaged or empty zip file ({error}). Fetch it again.") from error


def _row_checksums(vectors: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(vectors).view(np.uint32).sum(axis=1, dtype=np.uint32)
