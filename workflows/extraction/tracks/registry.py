"""The tracks that can be recognised, and which of them a workspace has stored or switched on."""

import os
import re
from dataclasses import replace
from typing import Any

from grounding.timed_text import TextTrack
from workflows.extraction.tracks import on_screen, speech
from workflows.extraction.tracks.recipe import TrackChoice, TrackRecipe
from workflows.extraction.tracks.store import TrackSet
from workflows.workspace.context import Context
from workflows.workspace.folder import WorkspaceFolder

_ALL: tuple[type[TrackRecipe], ...] = (speech.Speech, on_screen.OnScreenText)
RECIPES = {recipe.track: recipe for recipe in _ALL}
_SET_ID = re.compile(rf"streams|sidecars|({'|'.join(RECIPES)})-[0-9a-f]{{10}}")
_CHOICE = "tracks"


def track_set(workspace: WorkspaceFolder, id_: str) -> TrackSet:
    """A recipe's id begins with its track. The other sets hold subtitles."""
    for recipe in RECIPES.values():
        if id_.startswith(f"{recipe.track}-"):
            return TrackSet(workspace, id_, recipe.track, recipe.source)
    return TrackSet(workspace, id_)


def track_sets(workspace: WorkspaceFolder) -> list[TrackSet]:
    """Every set, the most recently written first."""
    folders = [path for path in workspace.tracks.glob("*") if _SET_ID.fullmatch(path.name)]
    return [track_set(workspace, folder.name) for folder in sorted(folders, key=os.path.getmtime, reverse=True)]


def remembered_choice(workspace: WorkspaceFolder) -> TrackChoice:
    return TrackChoice(**workspace.recall(_CHOICE) or {})


def remembered_tracks(workspace: WorkspaceFolder) -> set[TextTrack]:
    """Those that `extract` was told to recognise."""
    choice = remembered_choice(workspace)
    return {track for track in RECIPES if getattr(choice, track, False)}


def takes_audio(workspace: WorkspaceFolder) -> bool:
    """Whether speech is or was on, so that audio files may be in the library. Until then, one is a mistake."""
    return remembered_choice(workspace).speech is not None


def chosen_recipe(context: Context, track: TextTrack) -> TrackRecipe:
    return RECIPES[track].of(TrackChoice(**vars(remembered_choice(context.workspace)) | dict(context.track_choice)))


def remember_track_choice(workspace: WorkspaceFolder, choice: TrackChoice) -> None:
    if given := _checked(workspace, choice):
        workspace.remember(_CHOICE, (workspace.recall(_CHOICE) or {}) | given)


def with_track_choice(context: Context, choice: TrackChoice) -> Context:
    """For one request. The workspace remembers nothing of it."""
    return replace(context, track_choice=_checked(context.workspace, choice))


def _checked(workspace: WorkspaceFolder, choice: TrackChoice) -> dict[str, Any]:
    """The fields that are given. Raises an `ExtractorError` for a language or a model that can't be had."""
    for recipe in RECIPES.values():
        choice = recipe.checked(choice, remembered_choice(workspace))
    return {name: value for name, value in vars(choice).items() if value is not None}
