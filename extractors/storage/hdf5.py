"""HDF5 files of named arrays, written whole and checked when read."""

import hashlib
import io
import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import DamagedFileError, NewerFormatError
from extractors.storage.atomic import replacing

_BLOCK_BYTES = 1 << 20


class Spool:
    """A float32 matrix that grows on disk, in a nameless file that vanishes with the process."""

    dtype = np.dtype("<f4")

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.shape = (0, 0)

    def append(self, rows: np.ndarray) -> None:
        self._file.write(rows.astype(self.dtype, copy=False).tobytes())
        self.shape = (self.shape[0] + len(rows), rows.shape[1])

    def blocks(self) -> Iterator[np.ndarray]:
        row_bytes = self.shape[1] * self.dtype.itemsize
        self._file.seek(0)
        while block := self._file.read(max(1, _BLOCK_BYTES // row_bytes) * row_bytes):
            yield np.frombuffer(block, self.dtype).reshape(-1, self.shape[1])

    def close(self) -> None:
        with suppress(OSError):  # On a full disk the last rows can't be flushed, and nobody will read them.
            self._file.close()


class _DeferringFile(io.FileIO):
    """Keeps a write error for later: when HDF5 meets a full disk, it can't close the file and may crash at exit."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while len(rest):
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return size

    def truncate(self, size: int | None = None) -> int:
        return 0 if self.error else super().truncate(size)


def write_arrays(path: Path, version: int, arrays: Mapping[str, np.ndarray | Spool], about: Mapping[str, Any]) -> None:
    """Write `arrays` as datasets, and `about` as a JSON attribute."""
    import h5py

    text = json.dumps(about)
    with replacing(path) as temporary, _DeferringFile(temporary, "w+") as target:
        # Aligned, so that a dataset can be mapped into memory and multiplied at full speed.
        with h5py.File(target, "w", alignment_threshold=1024, alignment_interval=64) as file:
            file.attrs["format_version"] = version
            # Fixed-length strings stay out of the global heap, where damage can send HDF5 into an endless loop.
            file.attrs["about"] = np.bytes_(text)
            file.attrs["sha256"] = np.bytes_(_digest(arrays, text))
            for name, array in arrays.items():
                dataset = file.create_dataset(name, array.shape, array.dtype, track_times=False)
                first = 0
                for block in _blocks(array):
                    dataset[first : first + len(block)] = block
                    first += len(block)
        if target.error:
            raise target.error


@contextmanager
def opened(path: Path, version: int) -> Iterator[Any]:
    """The file, for reading a part of it. Raises FileNotFoundError, DamagedFileError or NewerFormatError."""
    import h5py

    try:
        # A published file never changes, so it needs no lock, which some shared file systems lack.
        with h5py.File(path, "r", locking=False) as file:
            if (stored := int(file.attrs["format_version"])) > version:
                raise NewerFormatError(path, stored, version)
            yield file
    except (FileNotFoundError, PermissionError):
        raise
    except (OSError, KeyError, ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise DamagedFileError(f"{path} is damaged: {error}") from error


def read_arrays(path: Path, version: int) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """What `write_arrays` wrote, with its checksum checked."""
    with opened(path, version) as file:
        if sum(dataset.nbytes for dataset in file.values()) > path.stat().st_size:
            raise ValueError("it is shorter than its arrays")
        arrays = {name: dataset[()] for name, dataset in file.items()}
        text = file.attrs["about"].decode()
        if file.attrs["sha256"].decode() != _digest(arrays, text):
            raise ValueError("its checksum is wrong")
        return arrays, json.loads(text)


def _blocks(array: np.ndarray | Spool) -> Iterator[np.ndarray]:
    return array.blocks() if isinstance(array, Spool) else iter([array])


def _digest(arrays: Mapping[str, np.ndarray | Spool], text: str) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].shape}{arrays[name].dtype.str}".encode())
        for block in _blocks(arrays[name]):
            digest.update(np.ascontiguousarray(block).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
