"""What each stage has done, from the manifest and the files, without computing anything."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from extractors.storage.downloads import file_sha256
from workflows.extraction.tracks.registry import takes_audio
from workflows.features.partial import PartialStore
from workflows.features.store import FeatureFile, FeatureSet, feature_sets
from workflows.library.library import Inventory, Library
from workflows.maintenance.tracks import stream_records, tracks_status
from workflows.runs.checkpoints import StoredRun, list_runs
from workflows.workspace.claims import live_claims
from workflows.workspace.context import Context
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.manifest import Entry


@dataclass(frozen=True, kw_only=True)
class Status:
    """Each stage's counts, and a summary of each feature set, each run and each source of timed text."""

    workspace: str
    stages: dict[str, dict[str, Any]]
    features: list[dict[str, Any]]
    runs: list[dict[str, Any]]
    disk_bytes: dict[str, int]
    tracks: list[dict[str, Any]] = field(default_factory=list)


def workspace_status(workspace: WorkspaceFolder) -> Status:
    stored = {features: features.stored() for features in feature_sets(workspace)}
    library = Library(Context(workspace)).inventory(stored)
    held = stream_records(workspace, library)
    tracks = tracks_status(workspace, library, held)
    audio_only = {id_ for id_, record in held.items() if not record.has_picture} if takes_audio(workspace) else set()
    sets = [_set_status(features, own, library, audio_only) for features, own in stored.items()]
    runs = _runs_status(workspace)
    manifest = workspace.manifest
    unreadable = [
        entry
        for entry in manifest.entries("scan").values()
        if entry.error and not entry.details.get("outside") and os.path.lexists(entry.item)
    ]
    prepared = [os.path.exists(f"{workspace.prepared}/{item}.h5") for item in manifest.entries("prepare")]  # noqa: PTH110
    stages = {
        "scan": _stage(len(library.unchanged), len(library.touched) + len(library.gone), _failures(unreadable)),
        **{
            stage: _total([own for own in sets if own["imported"] == (stage == "import")])
            for stage in ("extract", "import")
        },
        "tracks": _total(tracks),
        "prepare": _stage(sum(prepared), 0, []),
        "train": _stage(
            sum(run["state"] == "finished" for run in runs),
            sum(run["state"] in ("stale", "interrupted") for run in runs),
            [{"item": run["name"], "error": run["error"]} for run in runs if run["error"]],
        ),
        "evaluate": _stage(len(manifest.entries("evaluate")), 0, []),
    }
    disk = {path.name: folder_bytes(path) for path in sorted(workspace.root.glob("*")) if path.is_dir()}
    return Status(
        workspace=str(workspace.root), stages=stages, features=sets, runs=runs, disk_bytes=disk, tracks=tracks
    )


def folder_bytes(folder: Path | str) -> int:
    total = 0
    try:
        for entry in os.scandir(folder):
            total += folder_bytes(entry.path) if entry.is_dir(follow_symlinks=False) else entry.stat().st_size
    except (FileNotFoundError, PermissionError):  # Another command may be at work.
        pass
    return total


def run_status(run: StoredRun) -> dict[str, Any]:
    metadata = run.metadata
    return {
        "name": metadata.name,
        "model": metadata.settings["model"],
        "features": metadata.features.name,
        "checkpoint": str(run.path),
        "step": metadata.step,
        "training_pairs": metadata.training_pairs,
        "validation_pairs": metadata.validation_pairs,
        "validation": metadata.validation,
        "baselines": metadata.baselines,
        "lost_to_zero_shot": metadata.lost_to_zero_shot,
        "shortcoming": metadata.shortcoming,
        "codes": metadata.codes,
        "metric": metadata.metric,
        "lead": metadata.lead and metadata.lead.model_dump(),
    }


def _stage(done: int, stale: int, failed: list[dict[str, str]]) -> dict[str, Any]:
    return {"done": done, "stale": stale, "failed": failed}


def _total(parts: list[dict[str, Any]]) -> dict[str, Any]:
    done, stale = (sum(part[name] for part in parts) for name in ("done", "stale"))
    return _stage(done, stale, [failure for part in parts for failure in part["failed"]])


def _failures(entries: Iterable[Entry]) -> list[dict[str, str]]:
    return [{"item": entry.details.get("video", entry.item), "error": entry.error} for entry in entries if entry.error]


def _set_status(
    features: FeatureSet, stored: dict[str, FeatureFile], library: Inventory, audio_only: set[str]
) -> dict[str, Any]:
    """Rows are stale when their video's file has been written to since, or now holds something else."""
    kind, have = features.kind, {entry.video_id for entry in stored.values()}
    unchanged = {video.id for video in library.unchanged}
    current = have if kind.imported else have & (unchanged | {video.id for video in library.gone})
    lacking = {video.id for video in library.unchanged if video.path not in library.outside} - have - audio_only
    seconds = {entry.video_id: entry.duration_seconds or 0.0 for entry in stored.values()}
    failed = [
        entry
        for item, entry in features.workspace.manifest.entries(features.stage).items()
        if entry.error and item.startswith(f"{kind.id}/")
        if kind.imported or item.rpartition("/")[2].partition(".")[0] in lacking
    ]
    return {
        "id": kind.id,
        "name": kind.name,
        "imported": kind.imported,
        "description": str(kind),
        "recipe": kind.recipe.model_dump(mode="json") if kind.recipe else None,
        **_stage(len(current), len(have - current), _failures(failed)),
        "fast": len(have - stored.keys()),
        "partial": len((PartialStore(features).keys() & unchanged) - have),
        "missing": 0 if kind.imported else len(lacking),
        "seconds": sum(seconds[video_id] for video_id in sorted(current)),
    }


def _runs_status(workspace: WorkspaceFolder) -> list[dict[str, Any]]:
    runs, damaged = list_runs(workspace)
    claims, rows = live_claims(workspace.claims), []
    for run in runs:
        entry = workspace.manifest.get("train", run.metadata.name)
        if f"run.{run.metadata.name}" in claims:
            state = "running"
        elif run.metadata.finished_at is None:
            state = "failed" if entry and entry.error else "interrupted"
        else:
            labels = entry.details.get("annotations", {}) if entry else {}
            changed = any(Path(path).is_file() and file_sha256(Path(path)) != known for path, known in labels.items())
            state = "stale" if changed else "finished"
        rows.append(run_status(run) | {"state": state, "error": entry.error if entry and state == "failed" else None})
    return rows + [{"name": name, "state": "damaged", "error": error} for name, error in damaged.items()]
