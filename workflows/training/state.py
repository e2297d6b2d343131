"""Where training stands, and what follows from that alone: the order of rows, the rate, and when to stop.

Every random draw is seeded from the position, so there is no generator's state to save, and any number of ranks
can go on from it.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from workflows.runs.training_settings import TrainingSettings

_BATCHES_SORTED_TOGETHER = 20
_PLATEAU_PATIENCE = 20
_PLATEAU_FACTOR = 0.8


class TrainingState(BaseModel):
    step: int = 0
    rows_seen: int = 0
    # The batch size that this epoch's order was laid out for.
    order_batch_size: int = 0
    # Each validation's figures, and the training losses since the last one.
    records: list[dict[str, Any]] = []
    loss_sums: dict[str, float] = {}
    losses_summed: int = 0

    def is_over(self, settings: TrainingSettings, row_count: int) -> bool:
        return self.rows_seen >= settings.epochs * row_count or self.has_stalled(settings)

    def has_stalled(self, settings: TrainingSettings) -> bool:
        return 0 < settings.patience <= len(self.records) - 1 - self.best_record

    @property
    def best_record(self) -> int:
        """The first with the highest validation mIoU; without validation, the last."""
        scores = [record["val"]["mIoU"] for record in self.records if "val" in record]
        return int(np.argmax(scores)) if scores else len(self.records) - 1

    def learning_rate(self, settings: TrainingSettings, row_count: int, batch_size: int) -> float:
        done = (self.rows_seen + batch_size / 2) / (settings.epochs * row_count)
        rate = settings.learning_rate * (min(1.0, done / settings.warmup) if settings.warmup else 1.0)
        if settings.schedule == "cosine" and done > settings.warmup:
            return rate * (1 + math.cos(math.pi * (done - settings.warmup) / (1 - settings.warmup))) / 2
        return rate * _PLATEAU_FACTOR ** self._plateaus() if settings.schedule == "plateau" else rate

    def _plateaus(self) -> int:
        plateaus, waited, lowest = 0, 0, math.inf
        for record in self.records[1:]:
            loss = record.get("val", record["train"])["loss"]
            lowest, waited = (loss, 0) if loss < lowest else (lowest, waited + 1)
            if waited > _PLATEAU_PATIENCE:
                plateaus, waited = plateaus + 1, 0
        return plateaus


def epoch_order(query_lengths: Sequence[int], batch_size: int, seed: int, epoch: int) -> np.ndarray:
    """All rows, shuffled so that each batch's queries are about as long as each other and need little padding."""
    random = np.random.default_rng([seed, epoch])
    order, lengths = random.permutation(len(query_lengths)), np.asarray(query_lengths)
    whole = len(order) - len(order) % batch_size
    for first in range(0, whole, batch_size * _BATCHES_SORTED_TOGETHER):
        group = order[first : min(whole, first + batch_size * _BATCHES_SORTED_TOGETHER)]
        group[:] = group[np.argsort(lengths[group], kind="stable")]
    return np.concatenate([random.permutation(order[:whole].reshape(-1, batch_size)).ravel(), order[whole:]])
