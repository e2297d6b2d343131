"""Partial features: the rows that have been computed of a video whose full pass is still to come."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields, replace

import numpy as np

from extractors.backbones.reuse import DIGEST_BYTES
from extractors.errors import DamagedFileError
from extractors.storage.hdf5 import read_arrays, write_arrays
from grounding.coarse_to_fine import interpolate
from grounding.samples import Timeline
from workflows.features.loading import VideoFeatures
from workflows.features.store import FeatureFile, FeatureSet
from workflows.workspace.artifacts import ArtifactFolder
from workflows.workspace.videos import VideoFile

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class KeptRows:
    # (T, 2), of all the video's rows.
    spans_seconds: np.ndarray
    # The numbers of the rows that make its coarse pass. The fields' names are those of the file's arrays.
    sparse: np.ndarray
    # The rows that are there: their rising numbers, their digests as bytes, and their values.
    numbers: np.ndarray
    digests: np.ndarray
    rows: np.ndarray

    @classmethod
    def none_yet(cls, spans_seconds: np.ndarray, sparse: np.ndarray, dimension: int) -> "KeptRows":
        digests, rows = np.empty((0, DIGEST_BYTES), np.uint8), np.empty((0, dimension), np.float32)
        return cls(spans_seconds, sparse, np.empty(0, np.int64), digests, rows)

    @property
    def has_coarse_pass(self) -> bool:
        return not len(self.lacking(self.sparse))

    def lacking(self, numbers: np.ndarray) -> np.ndarray:
        return np.setdiff1d(numbers, self.numbers)

    def rows_at(self, numbers: np.ndarray) -> np.ndarray:
        return self.rows[np.searchsorted(self.numbers, numbers)]

    def by_digest(self) -> dict[bytes, np.ndarray]:
        return dict(zip(map(bytes, self.digests), self.rows, strict=True))

    def plus(self, numbers: np.ndarray, digests: np.ndarray, rows: np.ndarray) -> "KeptRows":
        numbers, order = np.unique(np.concatenate([self.numbers, numbers]), return_index=True)
        digests, rows = np.concatenate([self.digests, digests])[order], np.concatenate([self.rows, rows])[order]
        return replace(self, numbers=numbers, digests=digests, rows=rows)


@dataclass(frozen=True)
class PartialFeatures(VideoFeatures):
    kept: KeptRows

    @classmethod
    def of(cls, video: VideoFile, features: FeatureSet, kept: KeptRows) -> "PartialFeatures":
        duration, state = float(kept.spans_seconds[-1, 1]), hashlib.sha256(kept.digests.tobytes()).hexdigest()
        stored = FeatureFile(video.id, video.path, f"{video.id}.{state}", len(kept.spans_seconds), duration)
        return cls(video, features, stored, duration, kept)

    def load(self, every_shot: bool = False) -> Timeline:
        return interpolate(self.kept.numbers, self.kept.rows, self.kept.spans_seconds)


class PartialStore(ArtifactFolder):
    """A folder in the feature set's. Its rows can be made again, so damage only costs time."""

    suffix = ".h5"

    def __init__(self, features: FeatureSet) -> None:
        super().__init__(features.workspace, features.workspace.features / features.id / "partial")
        self.features = features

    def load(self, video_id: str) -> KeptRows | None:
        with suppress(DamagedFileError, FileNotFoundError):
            return KeptRows(**read_arrays(self.path(video_id), FORMAT_VERSION)[0])
        return None

    def save(self, video: VideoFile, kept: KeptRows) -> None:
        """Rows that another process has saved meanwhile stay."""
        if others := self.load(video.id):
            kept = kept.plus(others.numbers, others.digests, others.rows)
        arrays = {field.name: getattr(kept, field.name) for field in fields(kept)}
        if not self.is_temporary:
            self.features.create()
        write_arrays(self.path(video.id), FORMAT_VERSION, arrays, {"video": video.path})

    def remove(self, video_id: str) -> None:
        with suppress(OSError):  # Whole features come first, so a file that stays does no harm.
            self.path(video_id).unlink()

    def searchable(self, videos: Iterable[VideoFile]) -> dict[str, PartialFeatures]:
        """By id, those of the videos whose coarse pass is done."""
        ids = self.keys()
        loaded = ((video, self.load(video.id)) for video in videos if video.id in ids)
        return {v.id: PartialFeatures.of(v, self.features, kept) for v, kept in loaded if kept and kept.has_coarse_pass}
