"""One video's features as arrays."""

from dataclasses import dataclass

import numpy as np

from extractors.errors import Remedy, Stage
from workflows.extraction.finding import FeatureFinder, named_features
from workflows.retrieval.opening import find_video
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError


@dataclass(frozen=True, eq=False)
class Features:
    """A video's (T, D) float32 rows, and the (T, 2) start and end that each covers."""

    # The feature set's id.
    name: str
    rows: np.ndarray
    spans_seconds: np.ndarray


def video_features(context: Context, video: str, name: str | None) -> Features:
    file, finder = find_video(context, video), FeatureFinder(context)
    found, failures = finder.ensure([named_features(context, name)] if name else finder.sets, [file])
    if (own := found.get(file.id)) and own.duration_seconds:
        timeline = own.load()
        return Features(own.feature_set.kind.id, timeline.rows, timeline.spans_seconds)
    if failures:
        raise InputError(str(failures[0]))
    remedy = Remedy("Run {}, or {} with a stride.", Stage("extract"), Stage("import"))
    raise InputError(f"{video} has no timed features.", remedy)
