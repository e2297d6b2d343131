"""Running a network on the CPU's cores, side by side."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from extractors.backbones.base import Backbone
from extractors.recipe import Recipe

MOST_DECODERS = 8
# Decoding a second of 720p takes up to a third of the core time that a network does, and a decoder has two threads.
_CORES_PER_DECODER = 6


class ThreadedBackbone(Backbone):
    """Each thread computes one whole window at a time, alone: `row` takes its uint8 frames (T, H, W, 3).

    So a row is the same to the last bit whatever the batch and the number of threads, and no core waits at the end of
    every layer for another that the decoder has borrowed.
    """

    def __init__(
        self, recipe: Recipe, row: Callable[[np.ndarray], np.ndarray], precision: str, runtime: str, threads: int
    ) -> None:
        super().__init__(
            recipe,
            {"device": "cpu", "precision": precision, "runtime": runtime},
            batch_size=2 * threads,
            decoders=min(1 + threads // _CORES_PER_DECODER, MOST_DECODERS),
        )
        self._row = row
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="backbone")

    def start(self, frames: np.ndarray, indexes: np.ndarray) -> Callable[[], np.ndarray]:
        rows = [self._pool.submit(lambda window: self._row(frames[window]), window) for window in indexes]
        return lambda: np.stack([row.result() for row in rows])
