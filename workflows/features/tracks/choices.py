"""Which tracks a workspace recognises, and with which model."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

from extractors.errors import DownloadError
from extractors.timed_text.on_screen import check_installed
from extractors.timed_text.speech import language_code
from extractors.timed_text.whisper_models import DEFAULT_MODEL, full_name, source_folder
from grounding.timed_text import TextTrack
from workflows.features.tracks.recipes import TrackRecipe
from workflows.workspace.folder import WorkspaceFolder

_CHOICE = "tracks"
_DETECTED = "auto"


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


def takes_audio(workspace: WorkspaceFolder) -> bool:
    """Whether speech is or was on, so that audio files may be in the library. Until then, one is a mistake."""
    return remembered_choice(workspace).speech is not None


def remembered_recipe(workspace: WorkspaceFolder, track: TextTrack) -> TrackRecipe:
    if track == "text":
        return TrackRecipe(track, "RapidOCR")
    choice = remembered_choice(workspace)
    language = None if choice.language == _DETECTED else choice.language
    return TrackRecipe(track, choice.speech_model or DEFAULT_MODEL, language)


def remember_track_choice(workspace: WorkspaceFolder, choice: TrackChoice) -> None:
    """Raises an `ExtractorError` for a model or a language that doesn't exist, and then remembers nothing."""
    if choice.text:
        check_installed()
    if choice.language is not None and choice.language != remembered_choice(workspace).language:
        is_auto = choice.language.strip().lower() == _DETECTED
        choice = replace(choice, language=_DETECTED if is_auto else language_code(choice.language))
    if choice.speech_model is not None:
        choice = replace(choice, speech_model=(model := full_name(choice.speech_model)))
        with suppress(DownloadError):  # That is a warning, when the model is needed.
            source_folder(model)
    if given := {name: value for name, value in vars(choice).items() if value is not None}:
        workspace.remember(_CHOICE, (workspace.recall(_CHOICE) or {}) | given)
