"""The export stage: a feature set under the videos' own names, in the layouts that other programs read."""

import os
import re
import shutil
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import Option, Remedy, Stage
from extractors.storage.atomic import replacing, temporary_beside
from extractors.storage.hdf5 import read_arrays
from grounding.samples import Timeline
from workflows.extraction.finding import FeatureFinder, named_features
from workflows.features.exchange import PREFIX, Extras, shots_in
from workflows.features.joining import JoinedSet, resample
from workflows.features.loading import DamagedFeaturesError, VideoFeatures
from workflows.features.store import FORMAT_VERSION, FeatureSet, imported_videos
from workflows.library.library import Library
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import check_name
from workflows.workspace.progress import counted, some_of
from workflows.workspace.videos import Failure, VideoFile

_HDF5_SUFFIXES = (".h5", ".hdf5")
_UNSAFE = re.compile(r'^\.|[\0\ud800-\udfff<>:"|?*]' if os.name == "nt" else r"^\.|[\0\ud800-\udfff]")

# Folders, and then the video's own name.
Name = tuple[str, ...]
Writer = Callable[[Name, np.ndarray, Extras], None]


@dataclass(frozen=True)
class Export:
    path: str
    # The feature set's id.
    features: str
    exported: int
    failed: tuple[Failure, ...]


def export_features(
    context: Context, destination: Path, name: str | None, clips: int | None, stride: float | None, key: str | None
) -> Export:
    """Write what is stored, and extract nothing. The destination appears whole or not at all."""
    if clips and stride:
        raise InputError("Rows are pooled in one way.", Remedy("Choose {} or {}.", Option("clips"), Option("stride")))
    if key and (check_name(key, "an array").startswith(PREFIX) or key in ("file", "allow_pickle")):
        raise InputError(f"The name {key!r} is reserved. Choose another for the array.")
    is_hdf5 = _check_destination(destination)
    finder = FeatureFinder(context)
    features = named_features(context, name) if name else _only_set(finder)
    videos = _candidates(context, features)
    found = finder.find([features], videos)
    if not found:
        remedy = Remedy(
            "Run {} or {}, or add {} for fast ones.", Stage("extract"), Stage("import"), Option("fast", True)
        )
        raise InputError(f"No video has {features.kind}.", remedy)
    if lacking := [video.path for video in videos if video.id not in found]:
        context.progress.say(f"Left out {counted(len(lacking), 'video')} without these features: {some_of(lacking)}.")
    videos, failed = [video for video in videos if video.id in found], []
    with (
        (_hdf5_file if is_hdf5 else _npz_folder)(destination, key) as write,
        context.progress.task("Exporting", len(videos), "videos") as advance,
    ):
        for video, own_name in zip(videos, export_names(context, videos), strict=True):
            try:
                write(own_name, *_rows(found[video.id], clips, stride))
            except (DamagedFeaturesError, InputError) as error:
                failed.append(Failure(video.path, error.reason))
            advance(1)
        if len(failed) == len(videos):
            raise InputError(f"No video could be exported. {failed[0]}")
    return Export(str(destination), features.kind.id, len(videos) - len(failed), tuple(failed))


def _check_destination(destination: Path) -> bool:
    """Whether it is an HDF5 file. Features look alike, so not even an earlier export is replaced."""
    is_hdf5 = destination.suffix.lower() in _HDF5_SUFFIXES
    if destination.suffix.lower() in (".npz", ".npy", ".pt", ".pth"):
        raise InputError(f"{destination}: name a .h5 or .hdf5 file, or a folder for the .npz files.")
    if os.path.lexists(destination) and (is_hdf5 or not destination.is_dir() or any(destination.iterdir())):
        raise InputError(f"{destination} exists, so it is kept. Choose another name, or remove it.")
    return is_hdf5


def _only_set(finder: FeatureFinder) -> FeatureSet:
    if not finder.sets:
        raise InputError("The workspace has no features.", Remedy("Run {} or {}.", Stage("extract"), Stage("import")))
    if len(finder.sets) > 1:
        choices = "; ".join(f"{features.kind.id} for {features.kind}" for features in finder.sets)
        raise InputError(f"The workspace has several feature sets: {choices}.", Remedy("Name {}.", Option("features")))
    return finder.sets[0]


def _candidates(context: Context, features: FeatureSet) -> list[VideoFile]:
    first = features.sources[0][0] if isinstance(features, JoinedSet) else features
    videos = imported_videos(first.stored()) if features.kind.imported else Library(context).videos(also_outside=True)
    return sorted(videos, key=lambda video: video.path)


def _rows(own: VideoFeatures, clips: int | None, stride: float | None) -> tuple[np.ndarray, Extras]:
    if stride and not own.duration_seconds:
        raise InputError("Nothing tells how long it is, so its rows have no times. Import it with a stride.")
    # Pooling and joining need some duration, and rows without a stride share any evenly.
    timeline = (own if own.duration_seconds else own.lasting(1.0)).load()
    duration, is_timed = timeline.duration_seconds, bool(own.stored.duration_seconds or stride)
    if clips or stride:
        starts = np.arange(max(1, np.ceil(duration / stride - 1e-6))) * stride if stride else None
        spans = (
            Timeline.evenly(np.empty((clips or 0, 0)), duration).spans_seconds
            if starts is None
            else np.stack([starts, np.append(starts[1:], duration)], axis=1)
        )
        timeline = replace(timeline, rows=resample(timeline, spans), spans_seconds=spans)
    extras = Extras(spans_seconds=timeline.spans_seconds if is_timed else None)
    if not (clips or stride):
        shots = own.stored.shots and shots_in(read_arrays(own.feature_set.path(own.stored.key), FORMAT_VERSION)[0])
        extras = replace(
            extras, recipe=own.feature_set.kind.recipe, shots=shots or None, shot_detector=own.stored.shots
        )
    return timeline.rows, extras


def export_names(context: Context, videos: Sequence[VideoFile]) -> list[Name]:
    """Names that differ even where case doesn't count. Files that share a stem get their folders or suffixes."""
    choices = [_spellings(video) for video in videos]
    alike = defaultdict(list)
    for index, spellings in enumerate(choices):
        alike[_folded(spellings[0])].append(index)
    names: dict[int, Name] = {}
    for group in alike.values():
        for level in range(max(len(choices[index]) for index in group)):
            names |= {index: choices[index][min(level, len(choices[index]) - 1)] for index in group}
            if len({_folded(names[index]) for index in group}) == len(group):
                break
        else:
            names |= {index: choices[index][0] for index in group}
    taken: set[str] = set()
    for index, video in enumerate(videos):
        *folders, stem = names[index]
        number = 1
        while _folded(names[index]) in taken:
            number += 1
            names[index] = (*folders, f"{stem}~{number}")
        taken.add(_folded(names[index]))
        if names[index][-1] not in video.path:
            context.progress.warn(f"{video.path} is exported as {'/'.join(names[index])}.")
    return [names[index] for index in range(len(videos))]


def _spellings(video: VideoFile) -> list[Name]:
    """From the shortest to the fullest. No part can lead out of a folder, or be hidden in it."""
    parts = [_UNSAFE.sub("_", part) for part in re.split(r"[/\\]", video.path) if part not in ("", ".", "..")] or ["_"]
    if video.only_named:
        return [tuple(parts)]
    *folders, file = parts
    return [(*folders[len(folders) - depth :], last) for depth in range(len(parts)) for last in (Path(file).stem, file)]


def _folded(name: Name) -> str:
    return unicodedata.normalize("NFC", "/".join(name)).casefold()


@contextmanager
def _hdf5_file(destination: Path, key: str | None) -> Iterator[Writer]:
    import h5py

    def write(name: Name, rows: np.ndarray, extras: Extras) -> None:
        # A slash would make a group. Tracking the attributes' order lifts their limit of 64 kB.
        path = "\\".join(name) + (f"/{key}" if key else "")
        file.create_dataset(path, data=rows, track_order=True).attrs.update(extras.arrays())

    with replacing(destination) as temporary, h5py.File(temporary, "w", locking=False) as file:
        yield write


@contextmanager
def _npz_folder(destination: Path, key: str | None) -> Iterator[Writer]:
    def write(name: Name, rows: np.ndarray, extras: Extras) -> None:
        path = temporary.joinpath(*name[:-1], f"{name[-1]}.npz")
        path.parent.mkdir(parents=True, exist_ok=True)
        arrays: dict[str, Any] = {key or "features": rows, **extras.arrays()}
        np.savez(path, **arrays)

    destination = destination.resolve()
    temporary = temporary_beside(destination)
    try:
        yield write
        if destination.exists():
            destination.rmdir()
        temporary.rename(destination)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
