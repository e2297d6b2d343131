"""Which tracks of which videos a question reads."""

from collections.abc import Sequence
from typing import cast

from grounding.timed_text import TextTrack
from workflows.answering.selection import ModelChoice
from workflows.extraction.tracks import TrackFile, ensure_tracks, is_audio_only, remembered_tracks, with_picture
from workflows.workspace.context import Context
from workflows.workspace.videos import Failure, VideoFile


def pictured_videos(context: Context, choice: ModelChoice, videos: Sequence[VideoFile]) -> Sequence[VideoFile]:
    """The videos whose picture is to be searched. An audio file that is named alone needn't be in the library."""
    if not choice.reads_picture or (len(videos) == 1 and is_audio_only(context, videos[0])):
        return []
    return with_picture(context, videos)


def ensure_texts(
    context: Context, choice: ModelChoice, videos: Sequence[VideoFile], transcribe: bool = False
) -> tuple[dict[str, list[TrackFile]], list[Failure]]:
    """By video id, the chosen text tracks.

    Recognising them is slow, so it is done for a track that was named or that the workspace has switched on, and for
    speech with `transcribe`.
    """
    named = cast(set[TextTrack], set(choice.by) - {"picture"})
    tracks: set[TextTrack] = named if choice.by or choice.image else {"speech", "text"}
    files = [video for video in videos if not video.only_named]
    if not (tracks and files):
        return {}, []
    recognise = named | remembered_tracks(context.workspace)
    if transcribe:
        recognise.add("speech")
    return ensure_tracks(context, files, tracks, recognise & tracks)
