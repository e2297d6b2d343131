"""Safetensors files with a version, a description and checksums. Reading one runs no code, and needs no torch."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from extractors.errors import DamagedFileError, NewerFormatError
from extractors.storage.atomic import write_bytes
from workflows.workspace.folder import fingerprint


def write_tensors(path: Path, version: int, tensors: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> None:
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    about = json.loads(json.dumps(about))
    header = {"format_version": version, "about": about, "about_hash": fingerprint(about), "sha256": _digest(tensors)}
    write_bytes(path, safetensors.numpy.save(tensors, {"pipeline": json.dumps(header)}))


def read_about(path: Path, version: int) -> dict[str, Any]:
    """The description alone, which is quick."""
    with _opened(path, version) as (_, header):
        return header["about"]


def read_tensors(path: Path, version: int) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with _opened(path, version) as (file, header):
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["sha256"] != _digest(tensors):
            raise ValueError("its checksum is wrong")
        return tensors, header["about"]


@contextmanager
def _opened(path: Path, version: int) -> Iterator[tuple[Any, dict[str, Any]]]:
    path.open("rb").close()  # Python's own errors name the file and the cause.
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["pipeline"])
            if header["format_version"] > version:
                raise NewerFormatError(path, header["format_version"], version)
            if header["about_hash"] != fingerprint(header["about"]):
                raise ValueError("its description's checksum is wrong")
            yield file, header
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise DamagedFileError(f"{path} is damaged, or is no checkpoint of pipeline ({error}).") from error


def _digest(tensors: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(f"{name}{tensors[name].shape}{tensors[name].dtype.str}".encode())
        digest.update(tensors[name].reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
