"""A job's own process. It reports in JSON lines, each of which sets some fields of a Job."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from extractors.errors import Remedy, worded
from extractors.processes import end_with
from pipeline._output.runs import verdict
from pipeline._wording import as_command
from pipeline._workspace import Workspace
from workflows.answering.selection import ModelChoice, select_model
from workflows.features.finding import FeatureFinder
from workflows.workspace.errors import PipelineError, public_errors
from workflows.workspace.progress import Progress, counted


def _report(**fields: Any) -> None:
    # Through UTF-8, which turns what is left of an undecodable file name into something a page can show.
    text = json.dumps(fields, ensure_ascii=False).encode(errors="replace").decode()
    print(json.dumps(json.loads(text)), flush=True)


class _Reported(Progress):
    def log(self, level: int, message: str, remedy: Remedy | None) -> None:
        _report(log=worded(message, remedy, as_command))

    @contextmanager
    def task(self, name: str, total: float, unit: str) -> Iterator[Callable[[float], None]]:
        started, done = time.monotonic(), 0.0

        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            left = max(total - done, 0) * (time.monotonic() - started) / done if done else None
            _report(task=name, share_done=min(done / total, 1.0) if total else 1.0, seconds_left=left)

        advance(0)
        yield advance


def _extract(workspace: Workspace, run: str | None, zero_shot: bool) -> None:
    with workspace._running(retry_failed=True) as context:
        finder = FeatureFinder(context)
        selection = select_model(finder, ModelChoice(run, zero_shot), finder.library)
        found, failures = finder.ensure(selection.sets, finder.library, verify=False)
    _report(outcome=f"{counted(len(found), 'video')} ready to search.")
    if failures:
        raise PipelineError("\n".join([f"{counted(len(failures), 'video')} failed:", *map(str, failures[:10])]))


def _train(workspace: Workspace, features: str | None) -> None:
    if run := workspace.train(features=features):
        _report(run=run.name, outcome=verdict(run.name, run.shortcoming, lambda _: "the model menu"))


def main() -> None:
    order = json.loads(sys.argv[1])
    end_with(order["server"])
    try:
        with public_errors(as_command):
            workspace = Workspace(order["workspace"], **order["compute"])
            workspace._context = replace(workspace._context, progress=_Reported())
            work: Callable[..., None] = _extract if order["kind"] == "extract" else _train
            work(workspace, **order["arguments"])
    except PipelineError as error:
        _report(error=str(error))


if __name__ == "__main__":
    main()
