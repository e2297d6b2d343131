"""`pipeline clean`: remove what nobody needs. Labels and checkpoints are never touched."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from extractors.files import TEMPORARY_PATTERN, is_abandoned
from workflows.checkpoints import RESUME_FILE, is_whole, list_runs
from workflows.claims import claim_files, has_lapsed, live_claims
from workflows.context import Context
from workflows.errors import InputError, PipelineError
from workflows.scan import known_videos
from workflows.status import folder_bytes
from workflows.store import feature_sets, find_feature_set, restore_library


@dataclass(frozen=True)
class Removal:
    path: Path
    reason: str
    size_bytes: int


def clean(context: Context, unused: bool, caches: bool, sets: Sequence[str], dry_run: bool) -> list[Removal]:
    workspace = context.workspace
    if (unused or caches or sets) and not dry_run and live_claims(workspace.claims):
        raise PipelineError("Another command is at work in this workspace. Clean it when that has ended.")
    reasons = dict(_leftovers(context))
    if unused:
        reasons |= _unused_features(context)
    if caches:
        reasons |= _caches(context)
    for name in sets:
        if (features := find_feature_set(workspace, name)) is None:
            raise InputError(f"There are no features called {name!r}. `pipeline status` lists them.")
        reasons[features.folder] = "features that you named"
    removals = []
    for path, reason in reasons.items():
        if reasons.keys().isdisjoint(path.parents):
            with suppress(FileNotFoundError):
                removals.append(Removal(path, reason, folder_bytes(path) if path.is_dir() else path.stat().st_size))
                if not dry_run:
                    (shutil.rmtree if path.is_dir() else Path.unlink)(path)
    if not dry_run:
        if unused:
            _forget_removed_videos(context)
        workspace.manifest.compact(always=True)
    return removals


def _leftovers(context: Context) -> Iterator[tuple[Path, str]]:
    for path in context.workspace.root.rglob(TEMPORARY_PATTERN):
        with suppress(FileNotFoundError):
            if is_abandoned(path):
                yield path, "half-written by a command that was stopped"
    for path in filter(has_lapsed, claim_files(context.workspace.claims)):
        yield path, "claims of a command that was stopped"


def _unused_features(context: Context) -> Iterator[tuple[Path, str]]:
    restore_library(context.workspace)
    on_disk = _ids_on_disk(context)
    for features in feature_sets(context.workspace):
        stored = {} if features.kind.imported else features.stored()
        for key, entry in stored.items():
            if entry.video_id not in on_disk:
                yield features.path(key), "features of videos that have changed or gone"
            elif key != entry.video_id and entry.video_id in stored:
                yield features.path(key), "fast features beside exact ones"


def _ids_on_disk(context: Context) -> set[str]:
    return {video.id for video in known_videos(context.workspace, context.progress) if Path(video.path).exists()}


def _caches(context: Context) -> Iterator[tuple[Path, str]]:
    workspace = context.workspace
    for folder in (workspace.prepared, workspace.index, workspace.previews):
        yield folder, "caches that are made again when needed"
    for run in list_runs(workspace)[0]:
        if run.card.finished_at and is_whole(run.path):
            yield run.path.with_name(RESUME_FILE), "optimizer state of finished runs"


def _forget_removed_videos(context: Context) -> None:
    workspace = context.workspace
    # A renamed video's old name stays, since labels may still use it.
    on_disk = _ids_on_disk(context)
    for path, entry in workspace.manifest.entries("scan").items():
        if entry.details.get("id") not in on_disk and workspace.find(path, entry.details.get("relative", path)) is None:
            workspace.manifest.record("scan", path, "removed")
