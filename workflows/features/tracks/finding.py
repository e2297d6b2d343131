"""Finding videos' tracks, and extracting those that are missing."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from grounding.timed_text import TextTrack, TimedText
from workflows.features.tracks.choices import remembered_choice, remembered_tracks
from workflows.features.tracks.store import TrackFile, track_sets
from workflows.features.tracks.subtitles import ensure_streams, ensure_subtitles, is_on_disk
from workflows.library.scan import Failure, VideoFile
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.progress import SILENT


def ensure_tracks(
    context: Context, videos: Sequence[VideoFile], tracks: Collection[TextTrack], recognise: Collection[TextTrack]
) -> tuple[dict[str, list[TrackFile]], list[Failure]]:
    """By id, each video's timed texts that have words. Subtitles in several languages are a text each.

    Subtitles are always read. The tracks in `recognise` are extracted where they are missing, if the context allows.
    """
    if not tracks:
        return {}, []
    held, _ = ensure_streams(context, videos)
    return (ensure_subtitles(context, videos, held) if "speech" in tracks else {}), []


def extract_tracks(context: Context, videos: Sequence[VideoFile]) -> tuple[dict[str, int], list[Failure]]:
    """Bring the workspace's tracks up to date. Returns how many videos have words from each source."""
    recognise = remembered_tracks(context.workspace)
    found, failures = ensure_tracks(context, videos, {"speech", *recognise}, recognise)
    counts = Counter(source for video in videos for source in {file.source for file in found.get(video.id, ())})
    sources = ["subtitles", *["recognised"] * ("speech" in recognise), *["on screen"] * ("text" in recognise)]
    return {source: counts[source] for source in sources}, failures


def transcript(context: Context, video: VideoFile, track: TextTrack = "speech") -> tuple[TimedText, str]:
    """One video's words, recognised now if need be, and their source. Without any words, it has no cues."""
    context = replace(context, compute=replace(context.compute, retry_failed=True))
    found, failures = ensure_tracks(context, [video], [track], [track])
    if failures:
        raise InputError(str(failures[0]))
    for file in found.get(video.id, ()):
        return file.load(), file.source
    return TimedText(track, (), 0.0, ""), "recognised" if track == "speech" else "on screen"


def unsearched_sound(context: Context, videos: Sequence[VideoFile]) -> list[VideoFile]:
    """The videos that have sound, no subtitles, and no transcript yet."""
    # Whoever searches has been told of any broken subtitles already.
    context = replace(context, progress=SILENT)
    held, _ = ensure_streams(context, videos)
    sounding = [video for video in videos if video.id in held and held[video.id].has_sound and is_on_disk(video)]
    subtitled = ensure_subtitles(context, sounding, held)
    sets = [each for each in track_sets(context.workspace) if each.source == "recognised"]
    return [video for video in sounding if video.id not in subtitled and not any(each.find(video.id) for each in sets)]


def is_audio_only(context: Context, video: VideoFile) -> bool:
    return any(not record.has_picture for record in ensure_streams(context, [video])[0].values())


def with_picture(context: Context, videos: Sequence[VideoFile]) -> Sequence[VideoFile]:
    """Without the audio files that speech has brought into the library. Before that, such a file is a mistake."""
    if remembered_choice(context.workspace).speech is None:
        return videos
    held, _ = ensure_streams(context, videos)
    return [video for video in videos if video.id not in held or held[video.id].has_picture]
