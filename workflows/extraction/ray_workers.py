"""Workers on a Ray cluster. Every node needs this package, and the videos and the workspace at the same paths."""

import os
import sys
import uuid
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from extractors.errors import ExtractorError
from extractors.storage.atomic import temporary_beside
from workflows.extraction.job import Job, work
from workflows.workspace.errors import InputError, PipelineError

_MOST_CPUS_PER_WORKER = 4
_CHECK_SECONDS = 600


@contextmanager
def ray_cluster(address: str) -> Iterator[None]:
    """Connect to a cluster, or start one here for "local"."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")
    if address == "local":
        # Ray's switch for listening on loopback only. A cluster runs whatever anyone who can reach it sends.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    try:
        import ray
    except ImportError as error:
        raise InputError('A Ray cluster needs the ray extra: pip install ".[ray]" in the project\'s folder.') from error
    from unittest.mock import patch

    # A head starts its statistics process even with statistics off, and that asks cloud metadata addresses where it
    # runs. No option prevents it, so it is not started.
    no_statistics = patch("ray._private.services.start_api_server", return_value=("", None))
    try:
        with no_statistics if address == "local" else nullcontext():
            ray.init(address, log_to_driver=False, logging_level="error", include_dashboard=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise PipelineError(f"Could not reach a Ray cluster at {address}: {str(error).splitlines()[0]}") from error
    try:
        with redirect_stdout(sys.stderr):  # Ray prints its warnings, and stdout is for results.
            yield
    finally:
        ray.shutdown()


@contextmanager
def ray_workers(job: Job) -> Iterator[list[Future[Any]]]:
    """Check every node, then start its workers: one for each GPU, or for each few CPUs in a cluster without any."""
    import ray

    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    with_gpus = [node for node in nodes if node["Resources"].get("GPU")] if job.compute.device != "cpu" else []
    nodes = with_gpus or nodes
    if not nodes:
        raise PipelineError("The Ray cluster has no node with a CPU to work on.")
    _check_nodes(job, nodes)

    slots = []
    for node in nodes:
        cpus = max(1, int(node["Resources"]["CPU"]))
        count = int(node["Resources"]["GPU"]) if with_gpus else -(-cpus // _MOST_CPUS_PER_WORKER)
        if job.compute.jobs and not with_gpus:
            count = min(cpus, -(-job.compute.jobs // len(nodes)))
        slots += [(number, node, cpus // count) for number in range(count)]
    # The first worker of every node comes before the second of any.
    slots = sorted(slots, key=lambda slot: slot[0])[: min(job.compute.jobs or len(slots), len(job.videos))]
    # Ray shows a worker only its own GPU, so a device's number is dropped. It counts Apple's as a GPU too, so "auto"
    # is left for each worker to resolve.
    device = job.compute.device.partition(":")[0] if with_gpus else job.compute.device
    shared = ray.put(replace(job, compute=replace(job.compute, device=device)))
    started = [
        _on(node, work, num_cpus=cpus, num_gpus=1 if with_gpus else 0).remote(shared, max(1, cpus))
        for _, node, cpus in slots
    ]
    try:
        yield [each.future() for each in started]
    finally:
        for each in started:
            with suppress(Exception):
                ray.cancel(each, force=True)


def _on(node: dict[str, Any], function: Any, **resources: float) -> Any:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    # No retries by Ray: the stage hands a lost worker's videos to the nodes that are left.
    placement = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
    return ray.remote(max_retries=0, scheduling_strategy=placement, **resources)(function)


def _check_nodes(job: Job, nodes: list[dict[str, Any]]) -> None:
    import ray

    witness, secret = temporary_beside(job.store.workspace.root / "witness"), uuid.uuid4().hex
    witness.write_text(secret)
    problems = []
    try:
        checks = [_on(node, what_is_missing, num_cpus=0).remote(job, witness, secret) for node in nodes]
        for node, check in zip(nodes, checks, strict=True):
            try:
                missing = ray.get(check, timeout=_CHECK_SECONDS)
            except ray.exceptions.RayError as error:
                lost = not isinstance(error, ray.exceptions.RayTaskError | ray.exceptions.GetTimeoutError)
                missing = None if lost else f"can't run pipeline: {str(error).strip().splitlines()[-1]}"
            if missing:
                problems.append(f"The node {node['NodeManagerHostname']} ({node['NodeManagerAddress']}) {missing}")
    finally:
        witness.unlink(missing_ok=True)
    if problems:
        raise InputError("\n".join([*problems, "Every node needs the videos and the workspace at the same paths."]))


def what_is_missing(job: Job, witness: Path, secret: str) -> str | None:
    """Run on a node: why it can't do the job, if it can't."""
    root = job.store.workspace.root
    if not (witness.is_file() and witness.read_text() == secret and os.access(root, os.W_OK)):
        return f"can't see the workspace {root}, or can't write to it."
    if unseen := [video.path for video in job.videos if not os.access(video.path, os.R_OK)]:
        return f"can't see {len(unseen):,} of the videos, such as {unseen[0]}."
    try:
        job.ensure_model()
    except ExtractorError as error:
        return f"has no weights: {error.reason}"
    return None
