"""Small HDF5 files of named arrays, written whole and checked when read."""

import hashlib
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import DamagedFileError, NewerFormatError
from extractors.files import write_bytes


def write_arrays(path: Path, version: int, arrays: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> None:
    """Write `arrays` as datasets, and `about` as a JSON attribute."""
    import h5py

    # Built in memory: when HDF5 itself meets a full disk, it can't close the file and may crash at exit.
    image = io.BytesIO()
    text = json.dumps(about)
    with h5py.File(image, "w") as file:
        file.attrs["format_version"] = version
        # Fixed-length strings stay out of the global heap, where damage can send HDF5 into an endless loop.
        file.attrs["about"] = np.bytes_(text)
        file.attrs["sha256"] = np.bytes_(_digest(arrays, text))
        for name, array in arrays.items():
            file.create_dataset(name, data=array, track_times=False)
    write_bytes(path, image.getbuffer())


def read_arrays(path: Path, version: int) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """What `write_arrays` wrote. Raises FileNotFoundError, DamagedFileError or NewerFormatError."""
    import h5py

    try:
        # A published file never changes, so it needs no lock, which some shared file systems lack.
        with h5py.File(path, "r", locking=False) as file:
            if (stored := int(file.attrs["format_version"])) > version:
                raise NewerFormatError(path, stored, version)
            if sum(dataset.nbytes for dataset in file.values()) > path.stat().st_size:
                raise ValueError("it is shorter than its arrays")
            arrays = {name: dataset[()] for name, dataset in file.items()}
            text = file.attrs["about"].decode()
            if file.attrs["sha256"].decode() != _digest(arrays, text):
                raise ValueError("its checksum is wrong")
            return arrays, json.loads(text)
    except (FileNotFoundError, PermissionError):
        raise
    except (OSError, KeyError, ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise DamagedFileError(f"{path} is damaged: {error}") from error


def _digest(arrays: Mapping[str, np.ndarray], text: str) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.shape}{array.dtype.str}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
