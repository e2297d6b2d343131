"""The workspace as the page sees it, with models and indexes kept warm between requests."""

import threading
from dataclasses import dataclass
from pathlib import Path

from workflows.answering.models import Answerer, RunAnswerer, ZeroShotAnswerer, choose_run, zero_shot_kind
from workflows.datasets.dataset import library
from workflows.library.scan import VideoFile, find_videos, identify
from workflows.localize import OpenVideo
from workflows.runs.checkpoints import list_runs
from workflows.search.searcher import Found, Searcher
from workflows.search.shelf import Item, gather
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError

_MOST_WARM_MODELS = 3


@dataclass
class _Warm:
    answerer: Answerer
    # What `items` were gathered from: the videos, and when each feature set last changed.
    state: object = None
    items: tuple[Item, ...] = ()
    searcher: Searcher | None = None


class ServerState:
    """Never extracts: that can take hours, so it is a job, and a search covers the videos that are ready."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._lock = threading.RLock()
        self._warm: dict[object, _Warm] = {}
        self.videos: dict[str, VideoFile] = {}
        self.rescan()

    def rescan(self) -> None:
        """Take in new, changed and removed files of the folders that the workspace knows."""
        workspace = self.context.workspace
        with self._lock:
            workspace.manifest.refresh()
            identify(workspace, find_videos(workspace.recall_paths("sources"))[0])
            self.videos = {video.id: video for video in library(self.context) if Path(video.path).is_file()}

    def answerer(self, run_name: str | None, zero_shot: bool) -> Answerer:
        return self._warmed(run_name, zero_shot).answerer

    def ready(self, run_name: str | None, zero_shot: bool) -> dict[str, Item]:
        """By id, the videos that this model has rows for."""
        return {item.video.id: item for item in self._warmed(run_name, zero_shot).items}

    def search(
        self, query: str, video: VideoFile | None, run_name: str | None, zero_shot: bool, top: int
    ) -> list[Found]:
        with self._lock:
            warm = self._warmed(run_name, zero_shot)
            items = [item for item in warm.items if video is None or item.video.id == video.id]
            if not items:
                which = "This video has no" if video else "No video has"
                raise InputError(f"{which} features for {warm.answerer.name} yet. Extract them first.")
            if video is None:
                warm.searcher = warm.searcher or Searcher(self.context, warm.answerer, items)
                return warm.searcher.search(query, top)
            (reply,) = OpenVideo(video.path, None, items[0].timeline(self.context), warm.answerer, {}).localize(
                [query], top
            )
            if not reply.answer.moments:
                raise InputError(str(reply.caveat))
            return [Found(items[0], moment, reply.answer) for moment in reply.answer.moments]

    def _warmed(self, run_name: str | None, zero_shot: bool) -> _Warm:
        context = self.context
        # By name only: a request must not be able to point at any file on the machine.
        if run_name and run_name not in {run.path.parent.name for run in list_runs(context.workspace)[0]}:
            raise InputError(f"There is no run {run_name!r}.")
        run = choose_run(context, run_name, zero_shot, lambda run: run.metadata.features.recipe is not None)
        kind = run.metadata.features if run else zero_shot_kind(context)
        key = (run.path, run.path.stat().st_mtime_ns) if run else kind.id
        with self._lock:
            warm = self._warm.pop(key, None) or _Warm(
                RunAnswerer(context, run) if run else ZeroShotAnswerer(context, kind)
            )
            self._warm = dict(list(self._warm.items())[1 - _MOST_WARM_MODELS :]) | {key: warm}
            state = self.videos, {path: path.stat().st_mtime_ns for path in context.workspace.features.glob("*")}
            if warm.state != state:
                context.workspace.manifest.refresh()
                items, _ = gather(
                    context, kind, list(self.videos.values()), with_other_imports=False, may_extract=False
                )
                warm.state, warm.items, warm.searcher = state, tuple(items), None
            return warm
