"""The server's view of the workspace, with models and indexes kept warm between requests."""

import threading
from dataclasses import replace

from pipeline._workspace import Workspace
from workflows.answering.results import Result, SearchResult
from workflows.answering.selection import ModelChoice, Selection, select_model
from workflows.features.extraction.request import rescan
from workflows.features.finding import FeatureFinder
from workflows.features.loading import VideoFeatures
from workflows.features.store import library_videos
from workflows.library.scan import VideoFile
from workflows.runs.checkpoints import list_runs
from workflows.search.searcher import Searcher
from workflows.workspace.errors import InputError
from workflows.workspace.progress import SILENT


class ServerState:
    """Never extracts: that can take hours, so it is a job, and a search covers the videos that are ready."""

    def __init__(self, workspace: Workspace) -> None:
        compute = replace(workspace._context.compute, may_extract=False)
        self.context = workspace._context = replace(workspace._context, compute=compute, progress=SILENT)
        self._workspace, self._lock = workspace, threading.RLock()
        # The last searcher, and all that it was made from.
        self._warm: tuple[object, Searcher] | None = None
        self.videos: dict[str, VideoFile] = {}
        self.rescan()

    def rescan(self) -> None:
        """Take in new, changed and removed files of the library's folders."""
        with self._lock, self._workspace._running() as context:
            rescan(context)
            self.videos = {video.id: video for video in library_videos(context) if video.file}

    def ready(self, choice: ModelChoice) -> tuple[Selection, dict[str, VideoFeatures]]:
        """The model that a search would take, and by id the videos that it has rows for."""
        with self._lock, self._workspace._running() as context:
            finder, videos = FeatureFinder(context), list(self.videos.values())
            selection = select_model(finder, self._checked(choice), videos)
            return selection, finder.find(selection.sets, videos)

    def search(self, query: str, video: VideoFile | None, choice: ModelChoice, top: int) -> Result | SearchResult:
        with self._lock, self._workspace._running() as context:
            self._checked(choice)
            if video:
                return self._workspace.localize(video.path, query, top=top, run=choice.run, zero_shot=choice.zero_shot)
            if not (videos := list(self.videos.values())):
                raise InputError("There are no videos yet.")
            stored = [*context.workspace.features.glob("*"), *context.workspace.runs.glob("*")]
            state = choice, videos, {path: path.stat().st_mtime_ns for path in stored}
            if self._warm is None or self._warm[0] != state:
                finder = FeatureFinder(context)
                selection = select_model(finder, choice, videos)
                self._warm = state, Searcher(finder, self._workspace._localizers, selection, videos)
            return self._warm[1].search([query], top)[0]

    def _checked(self, choice: ModelChoice) -> ModelChoice:
        # By name only: a request must not be able to point at any file on the machine.
        if choice.run and choice.run not in {run.path.parent.name for run in list_runs(self.context.workspace)[0]}:
            raise InputError(f"There is no run {choice.run!r}.")
        return choice
