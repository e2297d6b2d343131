"""A job's own process. It reports in JSON lines, each of which sets some fields of a Job."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from extractors.errors import Remedy
from extractors.processes import end_with
from extractors.storage.downloads import downloads_as_tasks
from pipeline._output.runs import verdict
from pipeline._web.reporting import Reported
from pipeline._wording import as_page
from pipeline._workspace import Workspace
from workflows.answering.first_look import FirstLook
from workflows.answering.selection import Localizers, ModelChoice, select_model
from workflows.extraction.finding import FeatureFinder
from workflows.extraction.tracks import TrackChoice, extract_tracks, remember_track_choice, with_picture
from workflows.library.library import Library
from workflows.workspace.errors import InputError, PipelineError, public_errors
from workflows.workspace.progress import counted
from workflows.workspace.videos import Failure

_MOST_FAILURES_NAMED = 10


def _report(level: int | None = None, **fields: Any) -> None:
    # Through UTF-8, which turns what is left of an undecodable file name into something a page can show.
    text = json.dumps(fields, ensure_ascii=False).encode(errors="replace").decode()
    print(json.dumps(json.loads(text)), flush=True)


def _report_outcome(summary: str, failures: Sequence[Failure]) -> None:
    """A file that can't be read is no failure of the job, which has done all that can be done."""
    summary += f", {len(failures):,} can't be read:" if failures else "."
    _report(outcome="\n".join([summary, *map(str, failures[:_MOST_FAILURES_NAMED])]))


def _extract(workspace: Workspace, run: str | None, zero_shot: bool) -> None:
    with workspace._running(retry_failed=True) as context:
        finder = FeatureFinder(context)
        videos = with_picture(context, finder.library)
        selection = select_model(finder, ModelChoice(run, zero_shot), videos, for_search=True)
        FirstLook(finder, selection, Localizers().get(context, selection), videos).sparse_pass()
        found, failures = finder.ensure(selection.sets, videos, verify=False)
        failed = {failure.video for failure in failures}
        for failure in extract_tracks(context, [video for video in finder.library if video.path not in failed])[1]:
            context.progress.warn(str(failure))
    _report_outcome(f"{len({video.id for video in videos if video.file} & found.keys()):,} ready", failures)


def _recognise(choice: TrackChoice, source: str, workspace: Workspace) -> None:
    with workspace._running(retry_failed=True) as context:
        remember_track_choice(context.workspace, choice)
        Library(context).rescan()
        counts, failures = extract_tracks(context, FeatureFinder(context).library)
    _report_outcome(f"Words were found in {counted(counts[source], 'video')}", failures)


def _train(workspace: Workspace, features: str | None) -> None:
    try:
        run = workspace.train(features=features)
    except InputError as error:
        if "There are no annotations" in error.reason:
            error.remedy = Remedy("Accept or mark some moments first.")
        raise
    if run:
        _report(run=run.name, outcome=verdict(run.name, run.shortcoming, as_page))


_WORK: dict[str, Callable[..., None]] = {
    "extract": _extract,
    "speech": partial(_recognise, TrackChoice(speech=True), "recognised"),
    "text": partial(_recognise, TrackChoice(text=True), "on screen"),
    "train": _train,
}


def main() -> None:
    order, progress = json.loads(sys.argv[1]), Reported(_report)
    end_with(order["server"])
    try:
        with public_errors(as_page), downloads_as_tasks(progress.task):
            workspace = Workspace(order["workspace"], **order["compute"])
            workspace._context = replace(workspace._context, progress=progress)
            _WORK[order["kind"]](workspace, **order["arguments"])
    except PipelineError as error:
        _report(error=str(error))


if __name__ == "__main__":
    main()
