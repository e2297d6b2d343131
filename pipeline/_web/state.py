"""The server's view of the workspace, with models and indexes kept warm between requests."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastapi import HTTPException

from extractors.storage.downloads import downloads_as_tasks
from pipeline import Coding, InputError, Listing, PipelineError, Result, SearchResult, Workspace
from pipeline._web.exports import Exports
from pipeline._web.jobs import Jobs
from pipeline._web.labelling import Labelling
from pipeline._web.reporting import Reported
from pipeline._web.schemas import Activity, CodingRequest, SearchRequest
from workflows.options import SearchOptions
from workflows.refiners.vlm_client import VlmSettings
from workflows.workspace.progress import SILENT
from workflows.workspace.videos import VideoFile


class ServerState:
    """Never extracts: that can take hours, so it is a job, and a search covers what is ready or partial."""

    def __init__(self, path: Path, compute: dict[str, Any], vlm: dict[str, Any]) -> None:
        # This one loads no model, so every request may use it at once.
        self.workspace = Workspace(path, progress=SILENT, extract=False, **compute)
        self._progress = Reported(self._hear)
        self._searching = Workspace(path, progress=self._progress, extract=False, **compute)
        # Held for a search, and by nothing else: the first one may download for minutes.
        self._lock = threading.Lock()
        # Only whoever starts the server chooses where frames go, never a request.
        self._vlm, server = vlm, VlmSettings.of(SearchOptions(**vlm))
        self.frames_go_to = f"{server.model} at {server.host}" if server else None
        # What the running search is waiting for, and what it has warned of.
        self.activity: Activity | None = None
        self._warnings: list[str] = []
        # The last searcher, with all that it was made from and what it warned of.
        self._warm: tuple[object, Callable[..., SearchResult], list[str]] | None = None
        self.library, self.media = self.workspace.watch(), self.workspace.media()
        self.jobs, self.exports, self.labelling = Jobs(path, compute), Exports(path), Labelling(self.workspace)
        self._closing = threading.Event()
        self._watcher = threading.Thread(target=self._extract_arrivals, daemon=True)
        self._watcher.start()

    def _extract_arrivals(self) -> None:
        is_waiting = False
        for has_arrived in self.library.follow(self._closing):
            if is_waiting := is_waiting or has_arrived:
                with suppress(PipelineError):  # Such as while another job runs. It is tried again in a second.
                    if not (self.jobs.latest and self.jobs.latest.state == "running"):
                        library = self.workspace.videos(rescan=False, open_new=False)
                        if any(video.state == "waiting" and not video.reason for video in library.videos):
                            self.jobs.start("extract", run=library.run, zero_shot=not library.run, watching=True)
                        is_waiting = False

    def close(self) -> None:
        self._closing.set()
        # It may be hashing a large file, which is not worth waiting for.
        self._watcher.join(timeout=2)
        for part in (self.jobs, self.media, self.exports):
            part.close()

    def video(self, video_id: str) -> VideoFile:
        if (video := self.library.video(video_id)) is None:
            raise HTTPException(404, "That video is not in the library: its file has changed or gone.")
        return video

    def check_run(self, name: str | None) -> None:
        """By name only: a request must not be able to point at any file on the machine."""
        if name and name not in {run.name for run in self.workspace.runs()}:
            raise InputError(f"There is no run {name!r}.")

    def search(self, request: SearchRequest, image: Path | None) -> tuple[Result | SearchResult, Listing, list[str]]:
        """The result, the listing that its paths belong to, and its warnings."""
        with self._lock, downloads_as_tasks(self._progress.task):
            self.check_run(request.run)
            self._warnings = []
            options = request.model_dump(exclude={"query", "video"}) | {"image": image}
            # Every occurrence is found, so that the page can say how many there are.
            options["top"] = None if request.all else request.count
            if like := request.like:
                options["like"] = f"{self.video(like.video).path}@{like.start:.3f}-{like.end:.3f}"
            options |= {} if image else self._vlm
            if request.video is not None:
                found = self._searching.localize(self.video(request.video).path, request.query, **options)
                return found, self.library.listing, self._warnings
            result = self._search_all(listing := self.library.current(), request.query, options)
            if not self.library.is_unchanged(match.video for match in result.matches):
                result = self._search_all(listing := self.library.refresh(), request.query, options)
            return result, listing, self._warnings

    def code(self, request: CodingRequest, **where: Any) -> Coding:
        with self._lock, downloads_as_tasks(self._progress.task):
            self.check_run(request.run)
            return self._searching.code(request.codes or None, run=request.run, zero_shot=request.zero_shot, **where)

    def _search_all(self, listing: Listing, query: str | None, options: dict[str, Any]) -> SearchResult:
        if not listing.videos:
            away = "".join(f"{folder.path} is missing or empty. " for folder in listing.unreachable)
            raise InputError(away.strip() or "There are no videos yet. Add some in the library.")
        choice = {name: options[name] for name in ("run", "zero_shot", "by", "image")}
        made_from = choice | {"image": bool(options["image"])}, listing.version, self.library.version
        if self._warm is None or self._warm[0] != made_from:
            searcher = self._searching.searcher(list(listing.files), **choice)
            self._warm = made_from, searcher, [*self._warnings]
        self._warnings = [*self._warm[2]]
        return self._warm[1](query, **options)

    def _hear(self, log: str | None = None, level: int = logging.INFO, **task: Any) -> None:
        if log is None:
            self.activity = Activity(**task) if task["task"] else None
        elif level >= logging.WARNING:
            self._warnings.append(log)
