"""What a search of the library would meet: the model that answers, each video's state, and each run's standing."""

import shutil
from typing import Any

from workflows.browsing.video_states import LibraryState, describe_library
from workflows.browsing.watching import WatchedLibrary
from workflows.extraction.finding import FeatureFinder
from workflows.features.loading import VideoFeatures
from workflows.maintenance.status import run_status
from workflows.options import SearchOptions
from workflows.retrieval.selection import Codebook, CodeRuns, Selection, select_model
from workflows.runs.checkpoints import StoredRun, list_runs
from workflows.workspace.claims import locked
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder

# A model, and by id the videos that it has rows for.
_Ready = tuple[Selection, dict[str, VideoFeatures]]


class Overview:
    """Selecting a model lists all features, so it is done once for each version of the library."""

    def __init__(self, context: Context) -> None:
        self._context, self.library = context, WatchedLibrary(context)
        self._known: tuple[str, dict[tuple[SearchOptions, CodeRuns], _Ready]] = "", {}

    def videos(self, context: Context, options: SearchOptions, rescan: bool, open_new: bool) -> LibraryState:
        listing = self.library.refresh() if rescan else self.library.listing
        choice = SearchOptions(options.run, options.zero_shot, options.features)
        return describe_library(context, listing, *self._ready(choice), options, open_new)

    def runs(self) -> list[dict[str, Any]]:
        self.library.recorded()
        workspace, choice = self._context.workspace, SearchOptions()
        codebook, standings = Codebook(workspace, choice), []
        for run in list_runs(workspace)[0]:
            knowing = codebook.knowing(run.metadata.codes[0]) if run.metadata.codes else ()
            standings.append(_standing(run, self._ready(choice, knowing)[0]))
        return standings

    def _ready(self, choice: SearchOptions, knowing: CodeRuns = ()) -> _Ready:
        if self._known[0] != (version := self.library.version):
            self._known = version, {}
        if (choice, knowing) not in (known := self._known[1]):
            self._context.workspace.manifest.refresh()
            finder, videos = FeatureFinder(self._context), list(self.library.listing.videos.values())
            selection = select_model(finder, choice, videos, for_search=True, knowing=knowing)
            known[choice, knowing] = selection, finder.find(selection.sets, videos)
        return known[choice, knowing]


def _standing(run: StoredRun, best: Selection) -> dict[str, Any]:
    name, shortcoming, finished_at = run.metadata.name, run.metadata.shortcoming, run.metadata.finished_at
    if in_use := best.run is not None and best.name == name:
        reason = "was ahead of every baseline" if run.metadata.baselines else "answers its codes, unchecked"
        reason = f"{shortcoming}, but nothing else can read these videos" if shortcoming else reason
    elif finished_at:
        reason = shortcoming or dict(best.passed_over).get(name) or f"comes after {best.name}"
    else:
        reason = "has not finished training"
    return run_status(run) | {"finished_at": finished_at, "in_use": in_use, "reason": reason}


def remove_run(workspace: WorkspaceFolder, name: str) -> None:
    if name not in {run.metadata.name for run in list_runs(workspace)[0]}:
        raise InputError(f"There is no run {name!r}.")
    try:
        with locked(workspace.claims, f"run.{name}", wait=False):
            folder = workspace.runs / name
            folder.unlink() if folder.is_symlink() else shutil.rmtree(folder)
            workspace.manifest.record("train", name, "removed")
    except TimeoutError:
        raise InputError(f"{name} is being trained. Stop that first.") from None
