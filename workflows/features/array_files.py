"""The files that features are published in: HDF5, .npy, .npz and .pt."""

import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from workflows.features.exchange import PREFIX
from workflows.workspace.errors import InputError

READ_ERRORS = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
_USUAL_NAMES = ("features", "c3d_features", "feature", "feats", "rows")
_NUMPY, _TORCH = (".npy", ".npz"), (".pt", ".pth")

# Gives a video's array, if possible without reading it, and whatever is stored beside that.
Opener = Callable[[], tuple[Any, Mapping[str, Any]]]
Sources = list[tuple[str, Opener]]


class UnusableError(Exception):
    """One video's array is no feature matrix."""


@contextmanager
def open_sources(source: Path) -> Iterator[Sources]:
    """Each video's name, and how to open its array."""
    import h5py

    if not source.exists():
        raise InputError(f"There is no file or folder {source}.")
    if source.is_dir():
        files = sorted(source.rglob("[!.]*"))
        # Where one video has a file of each kind, numpy's is taken.
        yield sorted(
            {
                file.relative_to(source).with_suffix("").as_posix(): partial(opener, file)
                for suffixes, opener in ((_TORCH, _torch_array), (_NUMPY, _numpy_array))
                for file in files
                if file.suffix.lower() in suffixes
            }.items()
        )
    elif source.suffix.lower() in _NUMPY:
        yield [(source.stem, partial(_numpy_array, source))]
    elif source.suffix.lower() in _TORCH:
        yield _torch_sources(source)
    else:
        try:
            file = h5py.File(source, "r", locking=False)
        except OSError as error:
            raise InputError(f"{source} is not a whole HDF5 file, nor .npy, .npz or .pt ({error}).") from error
        with file:
            yield [(video, partial(_hdf5_array, file, video)) for video in file]


def _hdf5_array(file: Any, video: str) -> tuple[Any, Mapping[str, Any]]:
    member = file[video]
    array = member if hasattr(member, "shape") else _the_matrix({name: member[name] for name in member})
    return array, array.attrs


def _numpy_array(path: Path) -> tuple[Any, Mapping[str, Any]]:
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return loaded, {}
    with loaded:
        members = dict(loaded)
    return _the_matrix({name: array for name, array in members.items() if not name.startswith(PREFIX)}), members


def _torch_sources(path: Path) -> Sources:
    """One video's tensor, or a dictionary of many videos'."""
    try:
        loaded = _load_tensors(path)
    except UnusableError as error:
        raise InputError(f"{path}: {error}") from error
    is_many = isinstance(loaded, Mapping) and not any(name in loaded for name in _USUAL_NAMES)
    return [(str(name), partial(_as_array, own)) for name, own in (loaded if is_many else {path.stem: loaded}).items()]


def _torch_array(path: Path) -> tuple[Any, Mapping[str, Any]]:
    return _as_array(_load_tensors(path))


def _load_tensors(path: Path) -> Any:
    import torch

    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except PermissionError:
        raise
    except Exception as error:  # A damaged pickle can raise anything.
        raise UnusableError("It is damaged, or holds more than tensors. Other objects could run code.") from error


def _as_array(loaded: Any) -> tuple[Any, Mapping[str, Any]]:
    import torch

    tensor = _the_matrix({str(name): own for name, own in loaded.items()}) if isinstance(loaded, Mapping) else loaded
    if not isinstance(tensor, torch.Tensor):
        raise UnusableError(f"Expected a tensor, and found {type(tensor).__name__}.")
    try:
        # numpy has no bfloat16.
        return (tensor.float() if tensor.is_floating_point() else tensor).to_dense().numpy(force=True), {}
    except (TypeError, RuntimeError) as error:
        raise UnusableError(f"Its tensor can't be read as numbers: {error}") from error


def _the_matrix(members: dict[str, Any]) -> Any:
    matrices = {name: array for name, array in members.items() if len(getattr(array, "shape", ())) >= 2}
    names = [name for name in _USUAL_NAMES if name in matrices] or list(matrices)
    if len(names) != 1:
        raise UnusableError(f"Expected one matrix, or one called `features`, among {', '.join(members) or 'nothing'}.")
    return matrices[names[0]]
