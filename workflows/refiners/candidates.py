"""What the localizer reads, and the ranked moments that it hands to each refiner in turn."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from grounding.moments import Answer, Moment
from grounding.samples import Timeline
from grounding.timed_text import TimedText
from workflows.features.loading import VideoFeatures
from workflows.options import SearchOptions
from workflows.workspace.context import Context
from workflows.workspace.videos import VideoFile


@dataclass(frozen=True, eq=False)
class Segment:
    """What is known of a video, or of a part of it. The timeline counts from `start_seconds`."""

    video: VideoFile
    # Of the whole video.
    duration_seconds: float
    # None where the picture isn't searched.
    features: VideoFeatures | None = None
    timeline: Timeline | None = None
    start_seconds: float = 0.0
    texts: tuple[TimedText, ...] = ()

    @classmethod
    def of(
        cls,
        video: VideoFile,
        features: VideoFeatures | None,
        timeline: Timeline | None,
        texts: Sequence[TimedText] = (),
    ) -> "Segment":
        """A whole video."""
        duration = features.duration_seconds if features else max(text.duration_seconds for text in texts)
        return cls(video, duration, features, timeline, 0.0, tuple(texts))


@dataclass(frozen=True)
class Candidate:
    """A moment in its video's own time, with the segment and the model's answer that it came from."""

    moment: Moment
    segment: Segment
    answer: Answer
    # Whether the moment starts and ends on the edges of the picture's rows.
    ends_on_rows: bool = True


class Refiner(ABC):
    def __init__(self, context: Context) -> None:
        self._context = context

    @staticmethod
    def candidates_needed(options: SearchOptions) -> int:
        """How many moments it wants to choose from. It raises an error for options of its own that are wrong."""
        return 0

    @abstractmethod
    def refine(self, query: str, ranked: Sequence[Candidate], options: SearchOptions) -> list[Candidate]:
        """Better moments, from a look at the videos' files. A moment whose file can't be read stays as it is."""
