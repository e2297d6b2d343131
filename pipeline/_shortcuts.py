"""Shortcuts for a question that needs no `Workspace` of its own."""

import logging
from typing import Unpack

from pipeline._keywords import ComputeKeywords, PathLike, Paths
from pipeline._workspace import Workspace
from workflows.retrieval.results import Match, Result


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
        **compute: Unpack[ComputeKeywords],
    ) -> None:
        self._opened = Workspace(workspace, **compute).open(video, run=run, zero_shot=zero_shot)
        self.duration_seconds = self._opened.duration_seconds

    def localize(self, query: str, *, top: int = 5) -> Result:
        """The `top` moments that fit `query` best."""
        return self._opened.localize(query, top=top)


def localize(
    video: PathLike,
    query: str,
    *,
    top: int = 5,
    run: PathLike | None = None,
    zero_shot: bool = False,
    workspace: PathLike | None = None,
    **compute: Unpack[ComputeKeywords],
) -> Result:
    """Find `query` in `video`. The other arguments are those of `Video`."""
    return Workspace(workspace, **compute).localize(video, query, top=top, run=run, zero_shot=zero_shot)


def search(
    query: str,
    *,
    videos: Paths | None = None,
    top: int = 10,
    run: PathLike | None = None,
    zero_shot: bool = False,
    workspace: PathLike | None = None,
    **compute: Unpack[ComputeKeywords],
) -> list[Match]:
    """The best moments in the files and folders `videos`, or else in all of the workspace's videos."""
    result = Workspace(workspace, **compute).search(query, videos=videos, top=top, run=run, zero_shot=zero_shot)
    for failure in result.left_out:
        logging.getLogger("pipeline").warning("Not searched: %s", failure)
    return list(result.matches)
