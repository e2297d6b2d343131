"""Rows that were computed earlier, found again by their pixels."""

import hashlib
import json
from collections.abc import Callable, Mapping

import numpy as np

from extractors.backbones.base import Backbone

DIGEST_BYTES = 16


def row_digest(backbone: Backbone, window: np.ndarray) -> bytes:
    """Within one recipe, equal digests mean equal rows: it covers the pixels, the device and the precision."""
    digest = hashlib.sha256(json.dumps(backbone.computed_with, sort_keys=True).encode())
    digest.update(np.ascontiguousarray(window).data)
    return digest.digest()[:DIGEST_BYTES]


class Reusing(Backbone):
    """Gives what `backbone` would, without computing the rows in `known`. That may change between batches."""

    def __init__(self, backbone: Backbone, known: Mapping[bytes, np.ndarray]) -> None:
        super().__init__(
            backbone.recipe,
            backbone.computed_with,
            batch_size=backbone.batch_size,
            decoders=backbone.decoders,
            skips_similar_frames=backbone.skips_similar_frames,
            warnings=backbone.warnings,
        )
        self._backbone, self._known = backbone, known

    def start(self, frames: np.ndarray, indexes: np.ndarray) -> Callable[[], np.ndarray]:
        if not self._known:
            return self._backbone.start(frames, indexes)
        kept = [self._known.get(row_digest(self, frames[window])) for window in indexes]
        new = indexes[[row is None for row in kept]]
        wait = self._backbone.start(frames, new) if len(new) else lambda: np.empty(0)

        def merge() -> np.ndarray:
            computed = iter(wait())
            return np.stack([next(computed) if row is None else row for row in kept])

        return merge
