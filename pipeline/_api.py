"""The Python interface."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from extractors.devices import resolve_device
from grounding.moments import Moment
from workflows.localize import check_queries, open_video
from workflows.search.searcher import open_searcher
from workflows.workspace.compute import Compute
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError, PipelineError, public_errors
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.progress import Progress

__all__ = ["InputError", "Match", "Moment", "PipelineError", "Result", "Video", "localize", "search"]

PathLike = str | os.PathLike[str]

_log = logging.getLogger("pipeline")


@dataclass(frozen=True, kw_only=True)
class Result:
    """The answer to one query in one video."""

    query: str
    # Best first. Empty only when the model knows none of the query's words.
    moments: tuple[Moment, ...]
    # False: nothing fits, and the moments are only the nearest. None: this model can't tell.
    found: bool | None
    # The run's name, or "zero-shot" and the backbone's.
    model: str
    # Anything worth knowing about how the query was understood.
    note: str | None


@dataclass(frozen=True, kw_only=True)
class Match:
    """A moment that a search found, and the path (or imported name) of its video."""

    video: str
    moment: Moment


class Video:
    """A video, encoded once for any number of queries.

    `run` is a run's name or a checkpoint's path. With neither it nor `zero_shot`, the newest finished run answers that
    can read the video and didn't lose to zero-shot on validation, and else zero-shot. `weights` is the backbone's file,
    where that can't be downloaded.
    """

    def __init__(
        self,
        video: PathLike,
        *,
        run: PathLike | None = None,
        zero_shot: bool = False,
        workspace: PathLike | None = None,
        device: str = "auto",
        fast: bool = False,
        weights: PathLike | None = None,
    ) -> None:
        with public_errors():
            context = _context(workspace, device, fast, weights)
            self._video = open_video(context, os.fspath(video), os.fspath(run) if run else None, zero_shot)

    @property
    def duration_seconds(self) -> float:
        return self._video.timeline.duration_seconds

    def localize(self, query: str, *, top: int = 5) -> Result:
        """The `top` moments that fit `query` best."""
        with public_errors():
            (reply,) = self._video.localize([query], top)
        answer, model = reply.answer, self._video.answerer.name
        return Result(query=reply.query, moments=answer.moments, found=answer.found, model=model, note=reply.caveat)


def localize(
    video: PathLike,
    query: str,
    *,
    top: int = 5,
    run: PathLike | None = None,
    zero_shot: bool = False,
    workspace: PathLike | None = None,
    device: str = "auto",
    fast: bool = False,
    weights: PathLike | None = None,
) -> Result:
    """Find `query` in `video`. The other arguments are those of `Video`."""
    check_queries([query], top)
    opened = Video(video, run=run, zero_shot=zero_shot, workspace=workspace, device=device, fast=fast, weights=weights)
    return opened.localize(query, top=top)


def search(
    query: str,
    *,
    videos: PathLike | Iterable[PathLike] | None = None,
    top: int = 10,
    run: PathLike | None = None,
    zero_shot: bool = False,
    workspace: PathLike | None = None,
    device: str = "auto",
    fast: bool = False,
    weights: PathLike | None = None,
) -> list[Match]:
    """The best moments in the files and folders `videos`, or else in all of the workspace's videos."""
    check_queries([query], top)
    sources = [Path(videos)] if isinstance(videos, str | os.PathLike) else [Path(source) for source in videos or ()]
    if videos is not None and not sources:
        raise InputError("`videos` is empty. Leave it out to search all of the workspace's videos.")
    with public_errors():
        context = _context(workspace, device, fast, weights)
        searcher = open_searcher(context, sources, os.fspath(run) if run else None, zero_shot)
        for failure in searcher.failures:
            _log.warning("Not searched: %s", failure)
        ranked = searcher.on_cuts(searcher.search(query, top))
        return [Match(video=found.item.video.path, moment=found.moment) for found in ranked]


class _Logged(Progress):
    def say(self, message: str) -> None:
        _log.log(logging.WARNING if message.startswith("Warning") else logging.INFO, "%s", message)


def _context(workspace: PathLike | None, device: str, fast: bool, weights: PathLike | None) -> Context:
    device = device if device == "auto" else resolve_device(device)
    return Context(WorkspaceFolder(workspace), Compute(device, Path(weights) if weights else None, fast), _Logged())
