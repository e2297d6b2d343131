"""Which tracks a workspace recognises, and with which model."""

from dataclasses import dataclass
from typing import get_args

from grounding.timed_text import TextTrack
from workflows.workspace.folder import WorkspaceFolder

_CHOICE = "tracks"


@dataclass(frozen=True)
class TrackChoice:
    """What a user said about the tracks. None stands for what they said last."""

    speech: bool | None = None
    text: bool | None = None
    speech_model: str | None = None
    # A code such as "de", or "auto" to have it detected.
    language: str | None = None


def remembered_choice(workspace: WorkspaceFolder) -> TrackChoice:
    return TrackChoice(**workspace.recall(_CHOICE) or {})


def remembered_tracks(workspace: WorkspaceFolder) -> set[TextTrack]:
    """Those that `extract` was told to recognise."""
    choice = remembered_choice(workspace)
    return {track for track in get_args(TextTrack) if getattr(choice, track)}


def remember_track_choice(workspace: WorkspaceFolder, choice: TrackChoice) -> None:
    if given := {name: value for name, value in vars(choice).items() if value is not None}:
        workspace.remember(_CHOICE, (workspace.recall(_CHOICE) or {}) | given)
