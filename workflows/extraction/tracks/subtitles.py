"""What costs next to nothing and is always read: a file's streams, and the subtitle files beside it."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from extractors.errors import ExtractorError, VideoError
from extractors.timed_text.lines import Line
from extractors.timed_text.subtitles import read_subtitle_file, subtitle_lines
from extractors.video.editing import describe_media
from grounding.timecodes import format_duration
from workflows.extraction.tracks.store import TrackFile, TrackRecord, TrackSet
from workflows.library.sidecars import find_sidecars
from workflows.workspace.artifacts import READING
from workflows.workspace.context import Context
from workflows.workspace.folder import fingerprint
from workflows.workspace.videos import VideoFile, file_mark, file_status

STREAMS, SIDECARS = "streams", "sidecars"
_HOUR_SECONDS = 3600


def ensure_streams(context: Context, videos: Sequence[VideoFile]) -> tuple[dict[str, TrackRecord], dict[str, str]]:
    """By id, what each file holds, or why it can't be read. Only a file that is new is opened."""
    streams, rates = TrackSet(context.workspace, STREAMS), context.workspace.frame_rates()
    found, errors, new = {}, {}, {}
    for video in videos:
        made_from = str(rates.get(video.path, ""))
        if record := streams.find(video.id, made_from):
            found[video.id] = record
        elif (error := streams.error(video.id, made_from)) and not context.compute.retry_failed:
            errors[video.id] = error
        elif video.is_on_disk:
            new[video.id] = video, made_from
    with ExitStack() as stack:
        for number, (video, made_from) in enumerate(new.values()):
            if number == 0:
                decoder = stack.enter_context(context.decoder())
                advance = stack.enter_context(context.progress.task("Looking for subtitles", len(new), "files"))
            try:
                held = describe_media(decoder, video.path, with_subtitles=True)
            except VideoError as failure:
                errors[video.id] = failure.reason
                streams.fail(video.id, video.path, made_from, failure.reason)
            else:
                texts = [subtitle_lines(events) for events in held.subtitles]
                kinds = {
                    "has_picture": held.size is not None,
                    "has_sound": held.sound_tracks > 0,
                    "recorded": held.recorded,
                }
                write = partial(streams.write, video.id, video.path, made_from, held.duration_seconds, texts, **kinds)
                found[video.id] = streams.or_temporarily(write)
            advance(1)
    return found, errors


def recording_times(videos: Sequence[VideoFile], held: dict[str, TrackRecord]) -> dict[VideoFile, str]:
    """The local time that each container states, or else that of the file's last change, as 2024-05-31T18:00:00."""
    times = {}
    for video in videos:
        if video.id in held and (stated := held[video.id].recorded):
            time = datetime.fromisoformat(stated)
            # A time with a zone of its own is the camera's local time already.
            times[video] = (time.astimezone() if time.utcoffset() == timedelta(0) else time).isoformat()[:19]
        elif status := file_status(video.path):
            times[video] = datetime.fromtimestamp(max(status.st_mtime, 0)).isoformat()[:19]
    return times


def ensure_subtitles(
    context: Context, videos: Sequence[VideoFile], held: dict[str, TrackRecord]
) -> dict[str, list[TrackFile]]:
    """By id, each video's subtitle files and then its embedded ones. `held` is from `ensure_streams`."""
    streams, sidecars = TrackSet(context.workspace, STREAMS), TrackSet(context.workspace, SIDECARS)
    found = dict[str, list[TrackFile]]()
    for key, (video, path) in sidecar_keys([video for video in videos if video.is_on_disk]).items():
        record = _sidecar(context, sidecars, key, video, path, held.get(video.id))
        found.setdefault(video.id, []).extend(sidecars.files(record, video) if record else ())
    # What was read beside a video still serves when the video is away, as its features do.
    away = {video.id for video in videos if not video.only_named and not video.is_on_disk} - found.keys()
    for key in sorted(sidecars.keys()) if away else ():
        if (video_id := key.partition(".")[0]) in away and (record := sidecars.find(key)):
            found.setdefault(video_id, []).extend(sidecars.files(record))
    for video_id in {video.id for video in videos} & held.keys():
        found.setdefault(video_id, []).extend(streams.files(held[video_id]))
    return {video_id: list(dict.fromkeys(files)) for video_id, files in found.items() if files}


def sidecar_keys(videos: Sequence[VideoFile]) -> dict[str, tuple[VideoFile, str]]:
    """Each subtitle file with its video, by the key that it is stored under."""
    beside, found = find_sidecars(videos), dict[str, tuple[VideoFile, str]]()
    for video in sorted(videos, key=lambda video: video.path):
        for path in beside.get(video.path, ()):
            # The name alone outlasts a move. Only a namesake beside a copy of the video needs the whole path.
            key = f"{video.id}.{fingerprint(os.path.basename(path))}"  # noqa: PTH119
            found[f"{video.id}.{fingerprint(path)}" if key in found else key] = video, path
    return found


def sidecar_state(path: str, held: TrackRecord | None) -> str:
    """Changes when the file does, the way it is read, or the video's length, to which its lines are cut."""
    status = file_status(path)
    return f"{file_mark(status) if status else ''}:{READING['reading']}:{held.duration_seconds if held else ''}"


def _sidecar(
    context: Context, sidecars: TrackSet, key: str, video: VideoFile, path: str, held: TrackRecord | None
) -> TrackRecord | None:
    made_from = sidecar_state(path, held)
    if not (error := sidecars.error(key, made_from)):
        if record := sidecars.find(key, made_from):
            return record
        try:
            lines = read_subtitle_file(Path(path))
            duration = held.duration_seconds if held else max((line.end_seconds for line in lines), default=0.0)
            texts = [_from_zero(lines, duration)]
            return sidecars.or_temporarily(partial(sidecars.write, key, video.path, made_from, duration, texts))
        except ExtractorError as failure:
            error = f"{path}: {failure.reason}"
            sidecars.fail(key, path, made_from, error)
    context.progress.warn(f"{error} These subtitles are left out.")
    return None


def _from_zero(lines: list[Line], duration: float) -> list[Line]:
    """An editor's timeline starts at 01:00:00 or 10:00:00, and so may the subtitles that it exports."""
    if not lines or (first := lines[0].start_seconds) < duration:
        return lines
    hours = first // _HOUR_SECONDS * _HOUR_SECONDS
    if first - hours >= duration:
        raise ExtractorError(f"Its first line is at {format_duration(first)}, after the end of the video.")
    return [
        Line(start - hours, end - hours, text, tuple((a - hours, b - hours) for a, b in spans))
        for start, end, text, spans in lines
    ]
