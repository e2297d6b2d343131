"""The clean stage: remove what nobody needs. Labels and checkpoints are never touched."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from extractors.errors import Option, Remedy, Stage
from extractors.storage.atomic import TEMPORARY_PATTERN, is_abandoned
from workflows.extraction.tracks.registry import track_sets
from workflows.features.partial import PartialStore
from workflows.features.store import feature_sets, find_feature_set
from workflows.library.library import Library
from workflows.maintenance.status import folder_bytes
from workflows.maintenance.tracks import unused_tracks
from workflows.runs.checkpoints import RESUME_FILE, is_whole, list_runs
from workflows.workspace.claims import claim_files, has_lapsed, live_claims
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError, PipelineError
from workflows.workspace.progress import some_of
from workflows.workspace.videos import VideoFile


@dataclass(frozen=True)
class Removal:
    path: Path
    reason: str
    size_bytes: int
    # Whose features or words these are.
    video: str | None = None


def clean(context: Context, unused: bool, caches: bool, sets: Sequence[str], dry_run: bool) -> list[Removal]:
    workspace = context.workspace
    if (unused or caches or sets) and not dry_run and live_claims(workspace.claims):
        raise PipelineError("Another command is at work in this workspace. Clean it when that has ended.")
    reasons = dict(_leftovers(context))
    in_use, videos = set[str](), {}
    if unused:
        known = Library(context).videos(also_outside=True)
        in_use = _ids_in_use(context, known)
        tracks = unused_tracks(workspace, known, in_use)
        for path, reason, video in (*_unused_features(context, in_use), *tracks):
            reasons[path], videos[path] = reason, video
    if caches:
        reasons |= _caches(context)
    track_folders = {tracks.id: tracks.folder for tracks in track_sets(workspace) if tracks.source != "subtitles"}
    for name in sets:
        if name in track_folders:
            reasons[track_folders[name]] = "tracks that you named"
            continue
        if (features := find_feature_set(workspace, name)) is None:
            raise InputError(f"There are no features called {name!r}.", Remedy("{} lists them.", Stage("status")))
        reasons[features.folder] = "features that you named"
    removals = []
    for path, reason in reasons.items():
        if reasons.keys().isdisjoint(path.parents):
            with suppress(FileNotFoundError):
                size_bytes = folder_bytes(path) if path.is_dir() else path.stat().st_size
                removals.append(Removal(path, reason, size_bytes, videos.get(path)))
                if not dry_run:
                    (shutil.rmtree if path.is_dir() else Path.unlink)(path)
    if not dry_run:
        if unused:
            Library(context).forget_missing(keep=in_use)
        workspace.manifest.compact(always=True)
    return removals


def _leftovers(context: Context) -> Iterator[tuple[Path, str]]:
    for path in context.workspace.root.rglob(TEMPORARY_PATTERN):
        with suppress(FileNotFoundError):
            if is_abandoned(path):
                yield path, "half-written by a command that was stopped"
    for path in filter(has_lapsed, claim_files(context.workspace.claims)):
        yield path, "claims of a command that was stopped"


def _unused_features(context: Context, in_use: set[str]) -> Iterator[tuple[Path, str, str | None]]:
    for features in feature_sets(context.workspace):
        stored = {} if features.kind.imported else features.stored()
        for key, entry in stored.items():
            if entry.video_id not in in_use:
                yield features.path(key), "features of videos that have changed or gone", entry.video
            elif key != entry.video_id and entry.video_id in stored:
                yield features.path(key), "fast features beside exact ones", entry.video
        partials = PartialStore(features)
        for id_ in partials.keys() - (in_use - stored.keys()):
            yield partials.path(id_), "partial features of videos that are complete, changed or gone", None


def _ids_in_use(context: Context, videos: Sequence[VideoFile]) -> set[str]:
    """The videos on disk, and those whose whole folder is away: it may be on a drive that is unplugged."""
    in_use = {video.id for video in videos if Path(video.path).exists()}
    for folder in context.workspace.unreachable_sources():
        away = [video for video in videos if video.id not in in_use and Path(video.path).is_relative_to(folder)]
        # If most of its videos have turned up elsewhere, the folder has only moved.
        if 2 * len(away) > sum(
            Path(path).is_relative_to(folder) for path in context.workspace.manifest.entries("scan")
        ):
            remedy = Remedy("If it is gone for good, first run {}.", Stage("library", Option("forget", folder)))
            names = some_of([Path(video.path).name for video in away])
            context.progress.say(
                f"{folder} can't be reached, and may be on a drive. Keeping the features of {names}.", remedy
            )
            in_use |= {video.id for video in away}
    return in_use


def _caches(context: Context) -> Iterator[tuple[Path, str]]:
    workspace = context.workspace
    for folder in (workspace.prepared, workspace.index, workspace.previews):
        yield folder, "caches that are made again when needed"
    for run in list_runs(workspace)[0]:
        if run.metadata.finished_at and is_whole(run.path):
            yield run.path.with_name(RESUME_FILE), "optimizer state of finished runs"
