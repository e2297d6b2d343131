"""A job's own process. It reports in JSON lines, each of which sets some fields of a Job."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from extractors.processes import end_with
from extractors.recipe import Recipe
from workflows.datasets.dataset import library
from workflows.features.store import FeatureKind
from workflows.search.shelf import gather
from workflows.workspace.compute import Compute
from workflows.workspace.context import Context
from workflows.workspace.errors import PipelineError, public_errors
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.progress import Progress, counted


def _report(**fields: Any) -> None:
    # Through UTF-8, which turns what is left of an undecodable file name into something a page can show.
    text = json.dumps(fields, ensure_ascii=False).encode(errors="replace").decode()
    print(json.dumps(json.loads(text)), flush=True)


class _Reported(Progress):
    def say(self, message: str) -> None:
        _report(log=message)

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


def _extract(context: Context, recipe: dict[str, Any]) -> None:
    retrying = replace(context, compute=replace(context.compute, retry_failed=True))
    kind = FeatureKind.of(Recipe.model_validate(recipe))
    items, failures = gather(retrying, kind, library(context), with_other_imports=False)
    _report(outcome=f"{counted(len(items), 'video')} ready to search.")
    if failures:
        raise PipelineError("\n".join([f"{counted(len(failures), 'video')} failed:", *map(str, failures[:10])]))


def _train(context: Context, features: str | None) -> None:
    from pipeline._output.runs import verdict
    from workflows.training.plan import TrainingRequest
    from workflows.training.stage import train

    if trained := train(context, TrainingRequest(features=features)):
        _report(run=trained.run.metadata.name, outcome=verdict(trained.run.metadata))


def main() -> None:
    order = json.loads(sys.argv[1])
    end_with(order["server"])
    weights = order["compute"]["weights"]
    try:
        with public_errors():
            compute = Compute(**order["compute"] | {"weights": Path(weights) if weights else None})
            context = Context(WorkspaceFolder(order["workspace"]), compute, _Reported())
            if order["kind"] == "extract":
                _extract(context, **order["arguments"])
            else:
                _train(context, **order["arguments"])
    except PipelineError as error:
        _report(error=str(error))


if __name__ == "__main__":
    main()
