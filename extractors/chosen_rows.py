"""Computes chosen rows of a video, for backbones of single frames. Decoding and the backbone run concurrently."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from extractors.backbones import Backbone
from extractors.backbones.reuse import row_digest
from extractors.video import DecoderProcess

# So that the backbone has work while the decoder is slow to reach a frame.
_ROWS_AHEAD = 32


def compute_rows(
    decoder: DecoderProcess, path: Path, backbone: Backbone, numbers: np.ndarray
) -> Iterator[tuple[list[bytes], np.ndarray]]:
    """The digests and the rows of these rising numbers, a few at a time. Raises `VideoError` for a doubtful file."""
    started: deque[tuple[list[bytes], Callable[[], np.ndarray]]] = deque()
    with closing(decoder.decode_rows(path, backbone.recipe.sampling, backbone.recipe.resize, numbers)) as replies:
        frames = (reply.frames[0] for reply in replies for _ in reply.indexes)
        while (batch := list(islice(frames, backbone.batch_size))) or started:
            if batch:
                wait = backbone.start(np.stack(batch), np.arange(len(batch))[:, None])
                started.append(([row_digest(backbone, frame) for frame in batch], wait))
            if (len(started) - 1) * backbone.batch_size >= _ROWS_AHEAD or not batch:
                digests, wait = started.popleft()
                yield digests, wait()
