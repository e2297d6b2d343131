"""What a question gets back. Python returns these as they are; the command line and the page show them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields

from grounding.moments import Moment
from workflows.workspace.videos import Failure


@dataclass(frozen=True)
class Curve:
    """A value along the video, such as its similarity to the query."""

    name: str
    times_seconds: tuple[float, ...] = field(repr=False)
    values: tuple[float, ...] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Match:
    """A moment, and the path (or imported name) of its video."""

    video: str
    moment: Moment
    query: str = field(default="", compare=False)
    # 1 is the best for its query.
    rank: int = field(default=1, compare=False)
    # Of the whole video.
    duration_seconds: float = field(default=0.0, compare=False, repr=False)
    # Over the segment of the video that was read.
    curves: tuple[Curve, ...] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class _Outcome:
    query: str
    # Whether any moment fits, allowing for how much was searched. None: this model can't tell.
    found: bool | None
    # The run's name, or "zero-shot" and the backbone's.
    model: str
    # Anything worth knowing about how the query was understood.
    note: str | None
    # The name of each newer run that did not answer, and why.
    passed_over: tuple[tuple[str, str], ...] = field(default=(), compare=False, repr=False)
    # How much of the picture's time was looked at. Below 1 until every video has had its full pass.
    share_seen: float = field(default=1.0, compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class SearchResult(_Outcome):
    """The answer to one query in many videos."""

    # Best first. Empty when the model knows none of the query's words, or when nothing passes what was asked for.
    matches: tuple[Match, ...]
    # How many videos were searched, and which were not. Those that are `failed` as well could not be read at all.
    covered: int
    left_out: tuple[Failure, ...] = ()
    failed: tuple[Failure, ...] = ()
    # How many videos have sound, but neither subtitles nor a transcript yet.
    unsearched_sound: int = 0


@dataclass(frozen=True, kw_only=True)
class Result(_Outcome):
    """The answer to one query in one video."""

    moments: tuple[Moment, ...]
    video: str = field(default="", compare=False)
    duration_seconds: float = field(default=0.0, compare=False)
    curves: tuple[Curve, ...] = field(default=(), compare=False, repr=False)
    # Each word of the query with its weight, from models that attend to words.
    word_attention: tuple[tuple[str, float], ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def of(
        cls,
        search: SearchResult,
        video: str,
        duration_seconds: float,
        curves: Iterable[Curve],
        word_attention: Iterable[tuple[str, float]] = (),
    ) -> "Result":
        """A search's moments in one of its videos. Of several curves with one name, the first is kept."""
        named: dict[str, Curve] = {}
        for curve in curves:
            named.setdefault(curve.name, curve)
        return cls(
            **{shared.name: getattr(search, shared.name) for shared in fields(_Outcome)},
            moments=tuple(match.moment for match in search.matches if match.video == video),
            video=video,
            duration_seconds=duration_seconds,
            curves=tuple(named.values()),
            word_attention=tuple(word_attention),
        )

    @property
    def curve(self) -> Curve | None:
        """The one to show when there is room for only one."""
        return self.curves[0] if self.curves else None

    @property
    def matches(self) -> tuple[Match, ...]:
        """The moments, each with its video and query, as a search gives them."""
        return tuple(
            Match(
                video=self.video,
                moment=moment,
                query=self.query,
                rank=rank,
                duration_seconds=self.duration_seconds,
                curves=self.curves,
            )
            for rank, moment in enumerate(self.moments, 1)
        )
