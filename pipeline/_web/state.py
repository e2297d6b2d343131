"""The server's view of the workspace, with models and indexes kept warm between requests."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from extractors.storage.downloads import downloads_as_tasks
from grounding.timed_text import Cue
from pipeline._web.library import Listing, WatchedLibrary
from pipeline._web.reporting import Reported
from pipeline._web.schemas import Activity, SearchRequest
from pipeline._workspace import Workspace
from workflows.extraction.finding import FeatureFinder
from workflows.extraction.tracks import ensure_tracks
from workflows.features.loading import VideoFeatures
from workflows.options import SearchOptions
from workflows.refiners.vlm_client import VlmSettings
from workflows.retrieval.results import Result, SearchResult
from workflows.retrieval.selection import Selection, select_model
from workflows.runs.checkpoints import list_runs
from workflows.workspace.errors import InputError
from workflows.workspace.folder import fingerprint, stamp
from workflows.workspace.progress import SILENT
from workflows.workspace.videos import VideoFile

_WATCHED = ("manifest/*", "features/*", "features/*/partial", "runs/*", "choices/*")


class ServerState:
    """Never extracts: that can take hours, so it is a job, and a search covers what is ready or partial."""

    def __init__(self, workspace: Workspace, vlm: dict[str, Any]) -> None:
        compute = workspace.context.compute
        self._workspace = Workspace(
            workspace.path,
            device=compute.device,
            fast=compute.fast,
            weights=compute.weights,
            progress=Reported(self._hear),
            extract=False,
        )
        self.context = replace(self._workspace.context, progress=SILENT)
        # Held for a search, and by nothing else: the first one may download for minutes.
        self._lock = threading.Lock()
        self.library = WatchedLibrary(self.context)
        # Only whoever starts the server chooses where frames go, never a request.
        self._vlm, server = vlm, VlmSettings.of(SearchOptions(**vlm))
        self.frames_go_to = f"{server.model} at {server.host}" if server else None
        # What the running search is waiting for, and what it has warned of.
        self.activity: Activity | None = None
        self._warnings: list[str] = []
        # The last answers, each with all that it was made from.
        self._warm: tuple[object, Callable[..., SearchResult], list[str]] | None = None
        self._ready: tuple[object, Selection, dict[str, VideoFeatures]] | None = None

    @property
    def version(self) -> str:
        """Changes with the library's videos, their features and the runs."""
        stamps, root = {}, self.context.workspace.root
        for path in (path for pattern in _WATCHED for path in root.glob(pattern)):
            with suppress(FileNotFoundError):
                stamps[str(path)] = stamp(path.stat())
        return fingerprint(self.library.listing.version, stamps)

    def ready(self, choice: SearchOptions) -> tuple[Selection, dict[str, VideoFeatures]]:
        """The model that a search would take, and by id the videos that it has rows for."""
        made_from, known = (choice, self.version), self._ready
        if known is None or known[0] != made_from:
            self.context.workspace.manifest.refresh()
            finder, videos = FeatureFinder(self.context), list(self.library.listing.videos.values())
            selection = select_model(finder, self._checked(choice), videos, for_search=True)
            known = self._ready = made_from, selection, finder.find(selection.sets, videos)
        return known[1:]

    def search(self, request: SearchRequest, image: Path | None) -> tuple[Result | SearchResult, Listing, list[str]]:
        """The result, the listing that its paths belong to, and its warnings."""
        with self._lock, downloads_as_tasks(self._workspace.context.progress.task):
            self._checked(request.choice)
            self._warnings = []
            options = request.model_dump(exclude={"query", "video"}) | {"image": image, "top": request.count}
            options |= {} if image else self._vlm
            if request.video is not None:
                video = self.library.video(request.video)
                return (
                    self._workspace.localize(video.path, request.query, **options),
                    self.library.listing,
                    self._warnings,
                )
            result = self._search_all(listing := self.library.current(), request.query, options)
            if not self.library.is_unchanged(match.video for match in result.matches):
                result = self._search_all(listing := self.library.refresh(), request.query, options)
            return result, listing, self._warnings

    def transcript(self, video: VideoFile) -> Sequence[Cue]:
        found, _ = ensure_tracks(self.context, [video], ["speech"], recognise=())
        return found[video.id][0].load().cues if found.get(video.id) else ()

    def _search_all(self, listing: Listing, query: str | None, options: dict[str, Any]) -> SearchResult:
        if not listing.videos:
            raise InputError("There are no videos yet. Add some in the library.")
        choice = {name: options[name] for name in ("run", "zero_shot", "by", "image")}
        made_from = choice | {"image": bool(options["image"])}, self.version
        if self._warm is None or self._warm[0] != made_from:
            searcher = self._workspace.searcher([video.path for video in listing.videos.values()], **choice)
            self._warm = made_from, searcher, [*self._warnings]
        self._warnings = [*self._warm[2]]
        return self._warm[1](query, **options)

    def _hear(self, log: str | None = None, level: int = logging.INFO, **task: Any) -> None:
        if log is None:
            self.activity = Activity(**task) if task["task"] else None
        elif level >= logging.WARNING:
            self._warnings.append(log)

    def _checked(self, choice: SearchOptions) -> SearchOptions:
        # By name only: a request must not be able to point at any file on the machine.
        if choice.run and choice.run not in {run.path.parent.name for run in list_runs(self.context.workspace)[0]}:
            raise InputError(f"There is no run {choice.run!r}.")
        return choice
