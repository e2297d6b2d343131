"""The trained runs: which one answers and why, and deleting one."""

import shutil

from fastapi import APIRouter, HTTPException

from pipeline._web import schemas
from pipeline._web.state import ServerState
from workflows.maintenance.status import run_status
from workflows.options import SearchOptions
from workflows.retrieval.selection import Selection
from workflows.runs.checkpoints import StoredRun, list_runs
from workflows.workspace.claims import locked


def add_routes(router: APIRouter, state: ServerState) -> None:
    workspace = state.context.workspace

    @router.get("/runs")
    def finished_runs() -> list[schemas.Run]:
        """The finished runs, newest first, each with its validation beside the baselines'."""
        runs = [run for run in list_runs(workspace)[0] if run.metadata.finished_at]
        return [_described(run, state.ready(SearchOptions())[0]) for run in runs]

    @router.delete("/runs/{name}", status_code=204)
    def delete_run(name: str) -> None:
        """Delete a run's folder, for good. The labels stay."""
        if name not in {run.metadata.name for run in list_runs(workspace)[0]}:
            raise HTTPException(404, f"There is no run {name!r}.")
        try:
            with locked(workspace.claims, f"run.{name}", wait=False):
                folder = workspace.runs / name
                folder.unlink() if folder.is_symlink() else shutil.rmtree(folder)
                workspace.manifest.record("train", name, "removed")
        except TimeoutError:
            raise HTTPException(409, f"{name} is being trained. Stop that first.") from None


def _described(run: StoredRun, best: Selection) -> schemas.Run:
    name, shortcoming = run.metadata.name, run.metadata.shortcoming
    if in_use := best.run is not None and best.name == name:
        reason = f"{shortcoming}, but nothing else can read these videos" if shortcoming else "beat every baseline"
    else:
        reason = shortcoming or dict(best.passed_over).get(name) or f"comes after {best.name}"
    return schemas.Run.model_validate(
        run_status(run) | {"finished_at": run.metadata.finished_at, "in_use": in_use, "reason": reason}
    )
