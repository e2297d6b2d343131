"""A job's own process. It reports in JSON lines, each of which sets some fields of a Job."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from extractors.errors import Remedy
from extractors.processes import end_with, lower_priority
from extractors.storage.downloads import downloads_as_tasks
from pipeline._output.runs import verdict
from pipeline._web.reporting import Reported
from pipeline._wording import as_page
from pipeline._workspace import Workspace
from workflows.workspace.errors import NoAnnotationsError, PipelineError, public_errors
from workflows.workspace.progress import counted
from workflows.workspace.videos import Failure

_MOST_FAILURES_NAMED = 10


def _report(level: int | None = None, **fields: Any) -> None:
    try:
        print(json.dumps(fields), flush=True)
    except OSError:
        # The server is gone, and `end_with` has not yet noticed.
        os._exit(1)


def _report_outcome(summary: str, failures: Sequence[Failure]) -> None:
    """A file that can't be read is no failure of the job, which has done all that can be done."""
    summary += f", {len(failures):,} can't be read:" if failures else "."
    _report(outcome="\n".join([summary, *map(str, failures[:_MOST_FAILURES_NAMED])]))


def _extract(workspace: Workspace, run: str | None, zero_shot: bool, watching: bool = False) -> None:
    if watching:
        lower_priority()
    counts, failures = workspace.prepare(run=run, zero_shot=zero_shot, watching=watching, retry_failed=not watching)
    _report_outcome(f"{counts['picture']:,} ready", failures)


def _recognise(source: str, workspace: Workspace, **tracks: bool) -> None:
    counts, failures = workspace.prepare(**tracks)
    _report_outcome(f"Words were found in {counted(counts[source], 'video')}", failures)


def _train(workspace: Workspace, features: str | None) -> None:
    try:
        run = workspace.train(features=features)
    except NoAnnotationsError as error:
        error.remedy = Remedy("Accept or mark some moments first.")
        raise
    if run:
        _report(run=run.name, outcome=verdict(run, as_page))


def _code(workspace: Workspace, archive: str, codes: list[str], **choice: Any) -> None:
    folder = Path(archive).with_suffix("")
    done = workspace.code(codes or None, out=folder, elan=True, boris=True, **choice)
    shutil.make_archive(str(folder), "zip", folder)
    shutil.rmtree(folder)
    _report(export=folder.parent.name)
    confirmed = sum(event.status == "confirmed" for event in done.events)
    counts = f"{len(done.events) - confirmed:,} predicted and {confirmed:,} confirmed events"
    _report_outcome(f"{counts} in {counted(len(done.durations_seconds), 'video')}", done.left_out)


_WORK: dict[str, Callable[..., None]] = {
    "extract": _extract,
    "speech": partial(_recognise, "recognised", speech=True),
    "text": partial(_recognise, "on screen", text=True),
    "train": _train,
    "code": _code,
}


def main() -> None:
    order, progress = json.loads(sys.argv[1]), Reported(_report)
    end_with(order["server"])
    try:
        with public_errors(as_page), downloads_as_tasks(progress.task):
            workspace = Workspace(order["workspace"], progress=progress, **order["compute"])
            _WORK[order["kind"]](workspace, **order["arguments"])
    except PipelineError as error:
        _report(error=str(error))


if __name__ == "__main__":
    main()
