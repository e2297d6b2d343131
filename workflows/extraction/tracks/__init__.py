"""Timed text as tracks beside the picture: subtitles, recognised speech, and text on screen."""

from workflows.extraction.tracks.finding import (
    ensure_tracks,
    extract_tracks,
    is_audio_only,
    stored_tracks,
    transcript,
    unrecognised,
    unsearched_sound,
    with_picture,
)
from workflows.extraction.tracks.recipe import TrackChoice
from workflows.extraction.tracks.registry import remember_track_choice, remembered_tracks, with_track_choice
from workflows.extraction.tracks.store import TrackFile

__all__ = [
    "TrackChoice",
    "TrackFile",
    "ensure_tracks",
    "extract_tracks",
    "is_audio_only",
    "remember_track_choice",
    "remembered_tracks",
    "stored_tracks",
    "transcript",
    "unrecognised",
    "unsearched_sound",
    "with_picture",
    "with_track_choice",
]
