"""How the time and memory of one answer grow from 18 minutes of features to 3 hours.

    python -m benchmarks.length

Features and weights are random, since an answer costs the same for any. Each case runs in a process of its own.
"""

import multiprocessing
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil

from benchmarks.bench import print_table
from grounding.samples import FIRST_WORD_ID, Query, Sample, Timeline
from grounding.zero_shot import ZeroShot, background_sentences

_SHORT_SECONDS, _LONG_SECONDS = 18 * 60, 3 * 3600
_WIDTH = 768
_TOP = 5
_REPEATS = 5
_PRESETS = {"guided": ("guided", {}), "MSAT in 60 s windows": ("msat-small", {"window_seconds": 60})}


def answerer(name: str, rng: np.random.Generator) -> Callable[[Timeline], object]:
    bank = rng.standard_normal((len(background_sentences()), _WIDTH), dtype=np.float32)
    vector = rng.standard_normal(_WIDTH, dtype=np.float32)
    if name not in _PRESETS:
        rule = ZeroShot(bank)
        return lambda timeline: rule.answer(timeline, vector[None], _TOP)

    import torch

    from grounding.models import build_model, windows
    from grounding.models.base import Priors, Sizes
    from workflows.runs.settings import Settings, read_preset

    torch.set_grad_enabled(False)
    preset, changes = _PRESETS[name]
    settings = Settings.of(read_preset(preset) | changes)
    sizes = Sizes(_WIDTH, words=20, training_words=10, sentence=_WIDTH, bank=len(bank))
    model = build_model(settings.model_name, settings.model, sizes).eval()
    query = Query(np.arange(8) + FIRST_WORD_ID, vector)
    model.start_from(Priors([Sample(random_timeline(60, rng), query, ((10.0, 20.0),))], bank_vectors=bank))
    return lambda timeline: windows.answer(model, [Sample(timeline, query)], _TOP)


def random_timeline(seconds: int, rng: np.random.Generator) -> Timeline:
    return Timeline.evenly(rng.standard_normal((seconds, _WIDTH), dtype=np.float32), seconds)


def measure(name: str, seconds: int) -> tuple[float, float]:
    """The least processor seconds of an answer, and the peak megabytes above the warm model, features included."""
    rng = np.random.default_rng(0)
    answer = answerer(name, rng)
    answer(random_timeline(60, rng))
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.0005):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        timeline = random_timeline(seconds, rng)
        answer(timeline)
    finally:
        done.set()
        watcher.join()

    times = []
    for _ in range(_REPEATS):
        started = time.process_time()
        answer(timeline)
        times.append(time.process_time() - started)
    return min(times), (max(sizes) - sizes[0]) / 1e6


def main() -> None:
    rows = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in ("zero-shot", *_PRESETS):
            short, long = (pool.submit(measure, name, seconds).result() for seconds in (_SHORT_SECONDS, _LONG_SECONDS))
            cells = [f"{seconds * 1000:.0f} ms, {megabytes:.0f} MB" for seconds, megabytes in (short, long)]
            rows.append([name, *cells, f"{long[0] / short[0]:.1f}x", f"{long[1] / short[1]:.1f}x"])
    print_table(["Model", "18 minutes", "3 hours", "Time", "Memory"], rows)


if __name__ == "__main__":
    main()
