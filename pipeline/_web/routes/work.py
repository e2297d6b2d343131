"""Jobs, the runs that they make, and what an open page polls to stay true."""

import secrets
from importlib.metadata import version

from fastapi import APIRouter, HTTPException

from pipeline import InputError, RunState, TrainingNeeds
from pipeline._web import schemas
from pipeline._web.state import ServerState


def add_routes(router: APIRouter, state: ServerState) -> None:
    workspace, jobs = state.workspace, state.jobs
    server_id, release = secrets.token_hex(8), version("moment-pipeline")

    @router.get("/health")
    async def health() -> schemas.Health:
        """Answers at once for as long as the server is up, whatever it is working on."""
        return schemas.Health(status="ok", version=release)

    @router.get("/state")
    def current_state() -> schemas.State:
        """What is going on, and versions that change when the library, the runs or the labels do."""
        # The job comes first, so that the versions include all that a finished one did.
        job = jobs.latest and jobs.latest.model_copy()
        return schemas.State(
            server=server_id,
            job=job,
            activity=state.activity,
            exporting=state.exports.activity,
            library=state.library.version,
            labels=state.labelling.version,
            frames_go_to=state.frames_go_to,
        )

    @router.get("/training")
    def training() -> TrainingNeeds:
        """What training would learn from, and what it lacks."""
        return workspace.training_needs()

    @router.post("/job", status_code=202)
    def start_job(request: schemas.JobRequest) -> schemas.Job:
        """Extract what the chosen model reads, transcribe, read on-screen text, train, or code the library."""
        state.check_run(request.run)
        if request.kind == "code":
            return jobs.start("code", archive=state.exports.place("coded.zip"), **request.model_dump(exclude={"kind"}))
        library = workspace.videos(run=request.run, zero_shot=request.zero_shot, rescan=False, open_new=False)
        if request.kind == "extract":
            return jobs.start("extract", run=library.run, zero_shot=library.run is None)
        return jobs.start("train", features=library.features) if request.kind == "train" else jobs.start(request.kind)

    @router.get("/job")
    def latest_job() -> schemas.Job | None:
        """The job that is running, or else the last one."""
        return jobs.latest

    @router.delete("/job", status_code=204)
    def stop_job() -> None:
        """Stop the job. What it has finished is kept."""
        jobs.close()

    @router.get("/runs")
    def finished_runs() -> list[RunState]:
        """The finished runs, newest first, each with its validation beside the baselines'."""
        return [run for run in workspace.runs() if run.finished_at]

    @router.delete("/runs/{name}", status_code=204)
    def delete_run(name: str) -> None:
        """Delete a run's folder, for good. The labels stay."""
        is_known = any(run.name == name for run in workspace.runs())
        try:
            workspace.runs(remove=name)
        except InputError as error:
            raise HTTPException(409 if is_known else 404, error.reason) from None
