"""Jobs, and what an open page polls to stay true."""

import secrets
from importlib.metadata import version

from fastapi import APIRouter, BackgroundTasks

from pipeline._web import schemas
from pipeline._web.jobs import Jobs
from pipeline._web.labelling import Labelling
from pipeline._web.state import ServerState
from pipeline._web.training_needs import training_needs


def add_routes(router: APIRouter, state: ServerState, jobs: Jobs, labelling: Labelling) -> None:
    server_id, release = secrets.token_hex(8), version("moment-pipeline")

    @router.get("/health")
    async def health() -> schemas.Health:
        """Answers at once for as long as the server is up, whatever it is working on."""
        return schemas.Health(status="ok", version=release)

    @router.get("/state")
    def current_state(after: BackgroundTasks) -> schemas.State:
        """What is going on, and versions that change when the library, the runs or the labels do."""
        after.add_task(state.library.watch)
        # The job comes first, so that the versions include all that a finished one did.
        job = jobs.latest and jobs.latest.model_copy()
        return schemas.State(
            server=server_id,
            job=job,
            activity=state.activity,
            library=state.version,
            labels=labelling.version,
            frames_go_to=state.frames_go_to,
        )

    @router.get("/training")
    def training() -> schemas.TrainingNeeds:
        """What training would learn from, and what it lacks."""
        return training_needs(state.context, labelling)

    @router.post("/job", status_code=202)
    def start_job(request: schemas.JobRequest) -> schemas.Job:
        """Extract what the chosen model reads, transcribe, read on-screen text, or run a bare `pipeline train`."""
        selection, ready = state.ready(request.choice)
        if request.kind == "extract":
            return jobs.start("extract", run=selection.run and selection.name, zero_shot=selection.run is None)
        if request.kind != "train":
            return jobs.start(request.kind)
        sets = [own.feature_set.kind.id for own in ready.values()]
        return jobs.start("train", features=max(set(sets), key=sets.count, default=None))

    @router.get("/job")
    def latest_job() -> schemas.Job | None:
        """The job that is running, or else the last one."""
        return jobs.latest

    @router.delete("/job", status_code=204)
    def stop_job() -> None:
        """Stop the job. What it has finished is kept."""
        jobs.close()
