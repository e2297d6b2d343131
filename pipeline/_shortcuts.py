"""Shortcuts for a question that needs no `Workspace` of its own."""

import logging
import os

from pipeline._keywords import PathLike, Paths, as_text
from pipeline._wording import as_python
from pipeline._workspace import Workspace
from workflows.options import SearchOptions
from workflows.retrieval.opening import open_video
from workflows.retrieval.results import Match, Result
from workflows.retrieval.searcher import Searcher, checked_queries
from workflows.retrieval.selection import Localizers
from workflows.workspace.errors import public_errors


class Video:
    """A video, encoded once for any number of queries.

    `run` is a run's name or a checkpoint's path. With neither it nor `zero_shot`, the newest run answers that
    validation showed to be good, and else zero-shot. The other arguments are those of `Workspace`.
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
        context = Workspace(workspace, device=device, fast=fast, weights=weights).context
        with public_errors(as_python):
            options = SearchOptions(as_text(run), zero_shot)
            self._searcher = Searcher(open_video(context, Localizers(), os.fspath(video), options))
            self.duration_seconds = self._searcher.whole.duration_seconds

    def localize(self, query: str, *, top: int = 5) -> Result:
        """The `top` moments that fit `query` best."""
        with public_errors(as_python):
            options = SearchOptions(top=top)
            return self._searcher.localize(checked_queries(query, options), options)[0]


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
    opened = Workspace(workspace, device=device, fast=fast, weights=weights)
    return opened.localize(video, query, top=top, run=run, zero_shot=zero_shot)


def search(
    query: str,
    *,
    videos: Paths | None = None,
    top: int = 10,
    run: PathLike | None = None,
    zero_shot: bool = False,
    workspace: PathLike | None = None,
    device: str = "auto",
    fast: bool = False,
    weights: PathLike | None = None,
) -> list[Match]:
    """The best moments in the files and folders `videos`, or else in all of the workspace's videos."""
    opened = Workspace(workspace, device=device, fast=fast, weights=weights)
    result = opened.search(query, videos=videos, top=top, run=run, zero_shot=zero_shot)
    for failure in result.left_out:
        logging.getLogger("pipeline").warning("Not searched: %s", failure)
    return list(result.matches)
