"""Several workers on this machine, through joblib."""

import os
import signal
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from extractors.devices import gpu_count
from extractors.processes import end_with
from workflows.extraction.job import Job, work


def worker_devices(job: Job) -> list[str]:
    """The device of each worker: by default one worker, or one for each GPU when there are several."""
    jobs, device = job.compute.jobs, job.compute.device
    shares_gpus = len(job.videos) > 1 and jobs != 1 and device in ("auto", "cuda") and job.uses_gpus
    gpus = gpu_count() if shares_gpus else 0
    count = min(jobs or max(gpus, 1), len(job.videos))
    return [f"cuda:{number % gpus}" if gpus > 1 else device for number in range(count)]


@contextmanager
def local_workers(job: Job, devices: list[str]) -> Iterator[list[Future[Any]]]:
    """Start a worker on each device. Leaving the block ends them all."""
    from joblib import cpu_count
    from joblib.externals.loky import ProcessPoolExecutor

    threads = max(1, cpu_count() // len(devices))
    limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
    # A pool for each worker, since one worker's crash takes its whole pool down.
    pools = [ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=limits) for _ in devices]
    try:
        jobs = [replace(job, compute=replace(job.compute, device=device)) for device in devices]
        yield [pool.submit(work, own, threads) for pool, own in zip(pools, jobs, strict=True)]
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with(parent)
