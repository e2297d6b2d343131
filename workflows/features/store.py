"""Feature sets: one folder for a recipe or an import, with one HDF5 file for each video."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from extractors.backbones import has_text_encoder
from extractors.errors import DamagedFileError, Option, Remedy
from extractors.recipe import Recipe
from extractors.storage.hdf5 import Spool, opened, read_arrays, write_arrays
from grounding.samples import Timeline
from workflows.workspace.artifacts import ABOUT, ArtifactStore
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder, read_json, write_json
from workflows.workspace.videos import VideoFile

FORMAT_VERSION = 1
_FAST = ".fast"


class FeatureKind(BaseModel):
    """What a set's rows are. A checkpoint carries this too, and so knows what it can read."""

    model_config = ConfigDict(frozen=True)

    name: str
    dimension: int
    # An import has one only if its maker vouched for it.
    recipe: Recipe | None = None
    imported: bool = False

    @classmethod
    def of(cls, recipe: Recipe) -> "FeatureKind":
        return cls(name=recipe.backbone, dimension=recipe.dimension, recipe=recipe)

    @property
    def id(self) -> str:
        return self.recipe.id if self.recipe and not self.imported else f"import-{self.name}"

    @property
    def has_text_encoder(self) -> bool:
        """Whether its rows can be compared with a sentence without training."""
        return self.recipe is not None and has_text_encoder(self.recipe.backbone)

    def stands_in_for(self, other: "FeatureKind") -> bool:
        if self.recipe and other.recipe:
            return self.recipe.id == other.recipe.id
        return (self.id, self.dimension) == (other.id, other.dimension)

    def __str__(self) -> str:
        if not self.imported:
            return f"{self.recipe} features"
        return f"the import {self.name!r}"


@dataclass(frozen=True)
class FeatureFile:
    """A file of a set. `key` is the video's id, followed by ".fast" for rows that were computed the fast way."""

    key: str
    video: str
    # Differs whenever the rows do.
    fingerprint: str
    row_count: int
    # None for imported rows whose rate nobody gave.
    duration_seconds: float | None
    warnings: list[str] = field(default_factory=list)
    # The version of the detector that found its shots, or "" if it has none. It is kept in "computed_with", since
    # release 0.1 refuses a new field among the others.
    shots: str = ""

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "FeatureFile":
        return cls(**record["stored"], shots=record.get("computed_with", {}).get("shots", ""))

    @property
    def video_id(self) -> str:
        return self.key.removesuffix(_FAST)


@dataclass(frozen=True)
class Shots:
    """When each shot but the first begins, and a row for each shot without a sampled frame, with that row's time."""

    boundaries_seconds: np.ndarray
    rows: np.ndarray
    times_seconds: np.ndarray


def key_of(video_id: str, fast: bool) -> str:
    return video_id + _FAST if fast else video_id


def usable(stored: Mapping[str, FeatureFile], video_id: str, fast: bool) -> FeatureFile | None:
    """Exact rows serve everyone. Fast rows serve only those who ask for them."""
    return stored.get(video_id) or stored.get(key_of(video_id, fast))


class FeatureSet(ArtifactStore):
    suffix = ".h5"

    def __init__(self, workspace: WorkspaceFolder, kind: FeatureKind) -> None:
        super().__init__(workspace, workspace.features / kind.id, "import" if kind.imported else "extract")
        self.kind = kind
        # Where the workspace remembers what annotations said about the durations of imported videos.
        self.durations_choice = f"durations-{kind.id}"

    def create(self) -> None:
        self._create_workspace()
        if read_json(self.folder / ABOUT, FORMAT_VERSION) != (about := self.kind.model_dump(mode="json")):
            write_json(self.folder / ABOUT, FORMAT_VERSION, about)

    def stored(self) -> dict[str, FeatureFile]:
        """The undamaged files, by key."""
        found = map(FeatureFile.from_record, filter(None, map(self._details, sorted(self.keys()))))
        return {stored.key: stored for stored in found}

    def find(self, video_id: str, fast: bool) -> FeatureFile | None:
        """One video's usable file, without listing the others."""
        details = self._details(video_id) or self._details(key_of(video_id, fast))
        return FeatureFile.from_record(details) if details else None

    def write(
        self,
        stored: FeatureFile,
        rows: np.ndarray | Spool,
        spans_seconds: np.ndarray,
        how: dict[str, str],
        shots: Shots | None = None,
    ) -> None:
        arrays = {"rows": rows, "spans_seconds": spans_seconds}
        if shots:
            arrays |= {f"shot_{name}": array for name, array in vars(shots).items()}
            how = {**how, "shots": stored.shots}
        fields = {name: value for name, value in vars(stored).items() if name != "shots"}
        about = {"stored": fields, "kind": self.kind.model_dump(mode="json"), "computed_with": how}
        write_arrays(self.path(stored.key), FORMAT_VERSION, arrays, about)
        self._record(stored.key, *_record_in(about))

    def load(self, key: str, every_shot: bool = False) -> Timeline:
        arrays, _ = read_arrays(self.path(key), FORMAT_VERSION)
        spans = arrays["spans_seconds"]
        timeline = Timeline(arrays["rows"].astype(np.float32, copy=False), spans, float(spans[-1, 1]))
        if not every_shot or "shot_rows" not in arrays:
            return timeline
        return timeline.with_shots(arrays["shot_boundaries_seconds"], arrays["shot_rows"], arrays["shot_times_seconds"])

    def shot_boundaries(self, key: str) -> np.ndarray:
        """Read without the rows, from a file that has shots."""
        with opened(self.path(key), FORMAT_VERSION) as file:
            return file["shot_boundaries_seconds"][()]

    def is_damaged(self, key: str) -> bool:
        """Reads the whole file, since damage need not change its size or time."""
        try:
            self.load(key)
        except (DamagedFileError, FileNotFoundError) as error:
            return isinstance(error, DamagedFileError)
        return False

    def _read_record(self, key: str) -> tuple[str, dict[str, Any]]:
        return _record_in(read_arrays(self.path(key), FORMAT_VERSION)[1])


def _record_in(about: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    return about["stored"]["fingerprint"], {name: about[name] for name in ("stored", "computed_with")}


def feature_sets(workspace: WorkspaceFolder) -> list[FeatureSet]:
    """Every set, the most recently written first."""
    folders = sorted((path for path in workspace.features.glob("*") if path.is_dir()), key=os.path.getmtime)
    kinds = (_kind_in(folder) for folder in reversed(folders))
    return [FeatureSet(workspace, kind) for kind in kinds if kind]


def find_feature_set(workspace: WorkspaceFolder, name: str) -> FeatureSet | None:
    """The set with this id, import's name or backbone's name. Of a backbone's several, that of the last extract."""
    named = [found for found in feature_sets(workspace) if name in (found.kind.id, found.kind.name)]
    preferred = [found for found in named if found.kind.imported or found.kind.id == workspace.recall("features")]
    if not preferred and len(named) > 1:
        choices = "; ".join(f"{found.kind.id} for {found.kind}" for found in named)
        raise InputError(f"{name!r} could mean {choices}.", Remedy("Give {} one of these ids.", Option("features")))
    return next(iter(preferred or named), None)


def last_recipe(workspace: WorkspaceFolder) -> Recipe | None:
    """That of the last `extract`."""
    last = workspace.recall("features")
    return next((found.kind.recipe for found in feature_sets(workspace) if found.kind.id == last), None)


def imported_videos(stored: Mapping[str, FeatureFile]) -> list[VideoFile]:
    return [VideoFile(entry.video, entry.key, only_named=True) for entry in stored.values()]


def _kind_in(folder: Path) -> FeatureKind | None:
    with suppress(ValueError):
        kind = FeatureKind.model_validate(read_json(folder / ABOUT, FORMAT_VERSION))
        if kind.id == folder.name:
            return kind
    for path in folder.glob("[!.]*.h5"):
        with suppress(DamagedFileError, FileNotFoundError):
            return FeatureKind.model_validate(read_arrays(path, FORMAT_VERSION)[1]["kind"])
    return None
