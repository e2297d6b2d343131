"""What the localizer reads, and the ranked moments that it hands to each refiner in turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from grounding.moments import Answer, Moment
from grounding.samples import Timeline
from workflows.features.loading import VideoFeatures


@dataclass(frozen=True, eq=False)
class Stretch:
    """A video's rows, or those of a part of it. The timeline counts from `start_seconds`."""

    features: VideoFeatures
    timeline: Timeline
    start_seconds: float = 0.0


@dataclass(frozen=True)
class Candidate:
    """A moment in its video's own time, with the stretch and the model's answer that it came from."""

    moment: Moment
    stretch: Stretch
    answer: Answer


class Refiner(Protocol):
    def refine(self, query: str, ranked: Sequence[Candidate]) -> list[Candidate]:
        """Better moments, from a look at the videos' files. A moment whose file can't be read stays as it is."""
