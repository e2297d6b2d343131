"""The results that only the Python interface has."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Features:
    """A video's (T, D) float32 rows, and the (T, 2) start and end that each covers."""

    # The feature set's id.
    name: str
    rows: np.ndarray
    spans_seconds: np.ndarray


@dataclass(frozen=True)
class Cut:
    """How many moments were read from how many videos, and the files that were written."""

    moments: int
    videos: int
    files: list[str]


@dataclass(frozen=True, kw_only=True)
class Run:
    """A trained model. Its scores, and those of the baselines beside it, are None or empty without validation."""

    name: str
    model: str
    features: str
    checkpoint: str
    step: int
    training_pairs: int
    validation_pairs: int
    validation: dict[str, float] | None
    baselines: dict[str, dict[str, float]]
    lost_to_zero_shot: bool
    # Why it doesn't answer by default; None if it does.
    shortcoming: str | None
    # Whether it was finished before this call.
    cached: bool
