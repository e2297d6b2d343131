"""Several feature sets read as one, side by side on the first one's time grid. Nothing of a join is stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grounding.arrays import unit
from grounding.samples import Timeline
from workflows.features.loading import VideoFeatures
from workflows.features.store import FeatureKind, FeatureSet
from workflows.workspace.folder import WorkspaceFolder, fingerprint

# Between the names of the parts. An import's name can't hold it.
JOINER = "+"


class JoinedKind(FeatureKind):
    """It counts as imported when all its parts are, since its videos then need no files."""

    parts: tuple[FeatureKind, ...]

    @classmethod
    def joining(cls, parts: Sequence[FeatureKind]) -> "JoinedKind":
        return cls(
            name=JOINER.join(part.name for part in parts),
            dimension=sum(part.dimension for part in parts),
            imported=all(part.imported for part in parts),
            parts=tuple(parts),
        )

    @property
    def id(self) -> str:
        return JOINER.join(part.id for part in self.parts)

    def stands_in_for(self, other: FeatureKind) -> bool:
        others = other.parts if isinstance(other, JoinedKind) else ()
        return len(others) == len(self.parts) and all(map(FeatureKind.stands_in_for, self.parts, others))

    def __str__(self) -> str:
        return " joined with ".join(map(str, self.parts))


class JoinedSet(FeatureSet):
    """`sources` has, for each part, the sets that its rows may come from."""

    kind: JoinedKind

    def __init__(self, workspace: WorkspaceFolder, kind: JoinedKind, sources: Sequence[Sequence[FeatureSet]]) -> None:
        super().__init__(workspace, kind)
        self.sources = sources

    def join(self, found: Sequence[dict[str, VideoFeatures]]) -> dict[str, VideoFeatures]:
        """From each part's videos by id, those that all parts have."""
        shared = [id_ for id_ in found[0] if all(id_ in part for part in found)]
        return {id_: JoinedFeatures.of(self, [part[id_] for part in found]) for id_ in shared}


@dataclass(frozen=True)
class JoinedFeatures(VideoFeatures):
    parts: tuple[VideoFeatures, ...] = ()

    @classmethod
    def of(cls, features: FeatureSet, parts: Sequence[VideoFeatures]) -> "JoinedFeatures":
        """Imported rows without a stride take their duration from a part that has one."""
        duration = next((part.duration_seconds for part in parts if part.duration_seconds), 0.0)
        parts = [part if part.duration_seconds else part.lasting(duration) for part in parts]
        stored = replace(
            parts[0].stored,
            fingerprint=fingerprint([part.identity for part in parts]),
            duration_seconds=next(filter(None, (part.stored.duration_seconds for part in parts)), None),
            shots="",
        )
        return cls(parts[0].video, features, stored, duration, tuple(parts))

    def lasting(self, labelled_seconds: float | None) -> VideoFeatures:
        return self.of(self.feature_set, [part.lasting(labelled_seconds) for part in self.parts])

    def load(self, every_shot: bool = False) -> Timeline:
        """Each part's rows get unit length, so that no network's scale drowns another's."""
        first, *others = (part.load() for part in self.parts)
        rows = [first.rows, *(resample(other, first.spans_seconds) for other in others)]
        return replace(first, rows=np.concatenate([unit(each) for each in rows], axis=1))


def parts_of(features: VideoFeatures) -> tuple[VideoFeatures, ...]:
    return features.parts if isinstance(features, JoinedFeatures) else (features,)


def resample(timeline: Timeline, spans_seconds: np.ndarray) -> np.ndarray:
    """For each span, the mean of the rows by the time that they share with it. The last row lasts for ever."""
    if np.array_equal(timeline.spans_seconds, spans_seconds):
        return timeline.rows
    starts, rows = timeline.spans_seconds[:, 0], timeline.rows
    before = np.zeros(rows.shape)
    np.cumsum(rows[:-1] * np.diff(starts)[:, None], axis=0, out=before[1:])

    def integral(times: np.ndarray) -> np.ndarray:
        row = np.maximum(np.searchsorted(starts, times, side="right") - 1, 0)
        return before[row] + rows[row] * (times - starts[row])[:, None]

    sums = integral(spans_seconds[:, 1]) - integral(spans_seconds[:, 0])
    return (sums / np.maximum(np.diff(spans_seconds), 1e-9)).astype(np.float32)
