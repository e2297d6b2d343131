"""One MSAT training step at the paper's sizes: the product beside the equations written out plainly.

    python -m benchmarks.training [--device cuda]

Features are random, since a step costs the same for any. Query and moment lengths are drawn to resemble each dataset's.
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

from benchmarks.bench import print_table

if TYPE_CHECKING:
    import torch

    from grounding.models.base import Model, Sizes
    from grounding.samples import Sample

_BATCH_SIZE = 16


@dataclass(frozen=True)
class Case:
    clips: int
    heads: int
    feature_width: int
    training_words: int
    # The training split's medians, and the standard deviations of the logarithms.
    query_words: tuple[float, float]
    moment_share: tuple[float, float]
    timed_steps: int


_CASES = {
    "ActivityNet, N=32": Case(32, 16, 500, 10_726, (12, 0.43), (0.23, 1.1), timed_steps=7),
    "TACoS, N=128": Case(128, 32, 4096, 1_512, (7, 0.51), (0.06, 1.0), timed_steps=2),
}


@dataclass(frozen=True)
class Result:
    seconds: float
    peak_bytes: int
    loss: float


def measure(case: Case, side: str, device_name: str) -> Result:
    """The median step (forward, backward, clipping, AdamW), and the first batch's loss without dropout."""
    import torch

    from benchmarks.plain_msat import plain_losses
    from grounding.models.base import Sizes
    from grounding.models.msat.model import MSAT
    from grounding.models.msat.settings import MSATSettings

    device, plain = torch.device(device_name), side == "plain"
    sizes = Sizes(case.feature_width, case.training_words + 2, case.training_words, word_vector=300)
    batches = [_batch(case, sizes, seed) for seed in range(1 + case.timed_steps)]

    def build(dropout: float) -> MSAT:
        torch.manual_seed(0)
        model = MSAT(MSATSettings(pooling="msat", clips=case.clips, heads=case.heads, dropout=dropout), sizes)
        model.word_table.pretrained.normal_(std=0.4)
        return model.to(device)

    def loss_of(model: MSAT, batch: "list[Sample]") -> torch.Tensor:
        if plain:
            return torch.stack(list(plain_losses(model, batch).values())).sum()
        with torch.autocast(device.type, torch.bfloat16, enabled=side == "bf16"):
            return _loss(model, batch)

    # The two sides draw dropout masks differently, so their losses are compared without it.
    with torch.no_grad():
        loss = loss_of(build(dropout=0.0), batches[0]).item()

    model = build(dropout=0.1)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, weight_decay=0.0, fused=None if plain else True)
    seconds = []
    for batch in batches:
        started = time.perf_counter()
        optimizer.zero_grad()
        loss_of(model, batch).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10.0)
        optimizer.step()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        seconds.append(time.perf_counter() - started)

    if device.type == "cuda":
        peak_bytes = torch.cuda.max_memory_allocated(device)
    else:
        peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Result(statistics.median(seconds[1:]), peak_bytes, loss)


def _loss(model: "Model", batch: "list[Sample]") -> "torch.Tensor":
    import torch

    return torch.stack([term.weight * term.total / term.count for term in model.losses(batch).values()]).sum()


def _batch(case: Case, sizes: "Sizes", seed: int) -> "list[Sample]":
    import numpy as np

    from grounding.models.pooling import pool
    from grounding.samples import FIRST_WORD_ID, Query, Sample, Timeline

    rng = np.random.default_rng(seed)
    samples = []
    for _ in range(_BATCH_SIZE):
        rows = rng.standard_normal((case.clips, sizes.feature), dtype=np.float32)
        words = max(round(case.query_words[0] * rng.lognormal(sigma=case.query_words[1])), 2)
        share = min(case.moment_share[0] * rng.lognormal(sigma=case.moment_share[1]), 1.0)
        start = rng.uniform(0, 1 - share)
        query = Query(rng.integers(FIRST_WORD_ID, sizes.words, size=words))
        samples.append(Sample(pool(Timeline.evenly(rows, 1.0), "msat", case.clips), query, ((start, start + share),)))
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device

    from extractors.backbones.kernels import best_precision

    sides = ["plain", "fp32", *(["bf16"] if device.startswith("cuda") or best_precision() == "bfloat16" else [])]
    table = []
    # A process for each measurement, so that each has its own peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as processes:
        for name, case in _CASES.items():
            results = {side: processes.submit(measure, case, side, device).result() for side in sides}
            plain = results["plain"]
            for side, result in results.items():
                cost = f"{result.seconds:.3f} s", f"{result.peak_bytes / 1e9:.2f} GB"
                table.append([name, side, *cost, f"{plain.seconds / result.seconds:.1f}x", f"{result.loss:.4f}"])
            if abs(plain.loss - results["fp32"].loss) > 1e-3 * abs(plain.loss):
                sys.exit("The two sides' losses differ, so their times don't compare.")
    print_table([f"MSAT step, batch {_BATCH_SIZE}, {device}", "Way", "Time", "Peak memory", "Speed", "Loss"], table)


if __name__ == "__main__":
    main()
