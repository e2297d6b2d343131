"""The timed text in a workspace: what `status` shows of it, and what `clean` may remove."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from workflows.extraction.tracks.registry import RECIPES, chosen_recipe, remembered_tracks, track_set, track_sets
from workflows.extraction.tracks.store import TrackRecord, TrackSet
from workflows.extraction.tracks.subtitles import SIDECARS, STREAMS, sidecar_keys, sidecar_state
from workflows.library.library import Inventory
from workflows.workspace.context import Context
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.videos import VideoFile


def stream_records(workspace: WorkspaceFolder, library: Inventory) -> dict[str, TrackRecord]:
    """By id, what the videos' files are known to hold."""
    streams = TrackSet(workspace, STREAMS)
    return {video.id: record for video in (*library.unchanged, *library.gone) if (record := streams.find(video.id))}


def tracks_status(
    workspace: WorkspaceFolder, library: Inventory, held: Mapping[str, TrackRecord]
) -> list[dict[str, Any]]:
    """A summary of the subtitles, and one for each way in which words were or are to be recognised."""
    subtitles, subtitled = _subtitles_status(workspace, library, held)
    summaries = [subtitles] if any(subtitles[name] for name in ("done", "stale", "missing", "failed")) else []
    chosen = [chosen_recipe(Context(workspace), track) for track in sorted(remembered_tracks(workspace))]
    sets = {each.id: each.description() for each in track_sets(workspace) if each.source != "subtitles"}
    in_library = {video.id: video for video in library.unchanged if video.path not in library.outside}
    known = {video.id for video in (*library.unchanged, *library.gone)}
    for id_, description in (sets | {each.id: str(each) for each in chosen}).items():
        tracks = track_set(workspace, id_)
        stored = [record for record in map(tracks.find, tracks.keys()) if record]
        current = [record for record in stored if record.key in known]
        recipe = RECIPES[tracks.track]
        needless = {key for key, own in held.items() if not recipe.applies_to(own)}
        needless |= subtitled if recipe.yields_to_subtitles else set()
        lacking = sorted(in_library.keys() - needless - {record.key for record in current})
        errors = {key: tracks.error(key, held[key].made_from) for key in lacking if key in held}
        failed = [{"item": in_library[key].path, "error": error} for key, error in errors.items() if error]
        summaries.append(_summary(tracks, description, current, len(stored) - len(current), len(lacking), failed))
    return summaries


def _subtitles_status(
    workspace: WorkspaceFolder, library: Inventory, held: Mapping[str, TrackRecord]
) -> tuple[dict[str, Any], set[str]]:
    """The summary, and the ids of the videos that have subtitles. A file is stale when it has changed since."""
    sidecars = TrackSet(workspace, SIDECARS)
    subtitled = {id_: record for id_, record in held.items() if record.fingerprints}
    stale, unread, failed = set(), set(), []
    for key, (video, path) in sidecar_keys(library.unchanged).items():
        if error := sidecars.error(key, state := sidecar_state(path, held.get(video.id))):
            failed.append({"item": path, "error": error})
        elif (record := sidecars.find(key)) is None:
            unread.add(video.id)
        elif record.made_from != state:
            stale.add(video.id)
        elif record.fingerprints:
            subtitled[video.id] = record
    current = [record for id_, record in subtitled.items() if id_ not in stale]
    summary = _summary(sidecars, "", current, len(stale), len(unread - subtitled.keys()), failed)
    return summary | {"id": "subtitles"}, subtitled.keys() | stale | unread


def _summary(
    tracks: TrackSet, model: str, current: Sequence[TrackRecord], stale: int, missing: int, failed: list[dict[str, str]]
) -> dict[str, Any]:
    return {
        "id": tracks.id,
        "track": tracks.track,
        "source": tracks.source,
        "model": model or None,
        "done": len(current),
        "stale": stale,
        "failed": failed,
        "with_words": sum(bool(record.fingerprints) for record in current),
        "missing": missing,
        "seconds": sum(record.duration_seconds for record in current),
    }


def unused_tracks(
    workspace: WorkspaceFolder, videos: Sequence[VideoFile], in_use: set[str]
) -> Iterator[tuple[Path, str, str | None]]:
    """Each file with the reason, and with its video if words are lost with it."""
    on_disk = [video for video in videos if video.file]
    subtitle_files, present = sidecar_keys(on_disk), {video.id for video in on_disk}
    for tracks in track_sets(workspace):
        for key in sorted(tracks.keys()):
            if (video_id := key.partition(".")[0]) not in in_use:
                record = tracks.find(key)
                video = record.video if record and record.fingerprints else None
                yield tracks.path(key), "tracks of videos that have changed or gone", video
            elif tracks.id == SIDECARS and video_id in present and key not in subtitle_files:
                yield tracks.path(key), "subtitles whose files have gone", None
