"""The code stage: every occurrence of some codes in every video, as the user's own events or a model's."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from extractors.errors import Remedy, Stage
from grounding.codes import code_key
from workflows.features.loading import VideoFeatures
from workflows.features.partial import PartialFeatures
from workflows.options import SearchOptions
from workflows.refiners.candidates import Segment
from workflows.retrieval.calibration import constants_for
from workflows.retrieval.facts import Fact, Facts
from workflows.retrieval.opening import Opener, OpenVideos
from workflows.retrieval.selection import Codebook
from workflows.runs.checkpoints import StoredRun, find_run, list_runs
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import fingerprint, read_json, stamp, write_json
from workflows.workspace.videos import Failure, VideoFile

FORMAT_VERSION = 1
# Each doubt that is already listed for the same code counts as this much more score.
_REPEAT_COST = 0.02


@dataclass(frozen=True, order=True)
class Event:
    """One occurrence of a code. A point event ends where it starts."""

    video: str
    start_seconds: float
    end_seconds: float
    code: str
    status: Literal["predicted", "confirmed"]
    score: float = 1.0


@dataclass(frozen=True)
class Total:
    """One code in one video. The mean and the first start are None where it never occurs."""

    video: str
    code: str
    count: int
    confirmed: int
    total_seconds: float
    mean_seconds: float | None
    first_seconds: float | None


@dataclass(frozen=True, kw_only=True)
class Coding:
    model: str
    codes: list[str]
    # By each coded video's path or imported name.
    durations_seconds: dict[str, float]
    # Sorted by video and time.
    events: list[Event]
    summary: list[Total]
    # The predicted events whose verdict would teach the most, in that order.
    to_check: list[Event]
    left_out: list[Failure]
    files: list[str] = field(default_factory=list)


def code_videos(opener: Opener, texts: Sequence[str], options: SearchOptions, to_check: int) -> Coding:
    """A video in which the user has labelled a run's codes keeps those labels, and gets no predictions."""
    context = opener.finder.context
    codes = list({code_key(text): text for text in texts or _codes_of_run(context, options)}.values())
    codebook, facts = Codebook(context.workspace, options), Facts(context)
    events, durations, models, left_out = list[Event](), dict[str, float](), list[str](), dict[str, Failure]()
    for knowing in dict.fromkeys(map(codebook.knowing, codes)):
        own_codes, videos = [code for code in codes if codebook.knowing(code) == knowing], OpenVideos(opener, knowing)
        assert videos.selection and videos.localizer.model, "only the picture is coded"
        for code in own_codes:
            if not (encoder := videos.localizer.model.encoder).can_read(code):
                raise InputError(f"{code!r}: {encoder.note(code)}")
        models.append(videos.localizer.name)
        left_out |= {failure.video: failure for failure in videos.left_out}
        known: dict[str, list[tuple[str, Fact]]] = defaultdict(list)
        for code in dict.fromkeys([*own_codes, *(videos.selection.run.metadata.codes if videos.selection.run else ())]):
            for fact in () if options.ignore_labels else facts.of(code, videos.covered):
                known[fact.video.id].append((code, fact))
        with context.progress.task("Coding", len(videos.features), "videos") as advance:
            for id_, features in videos.features.items():
                path = videos.covered[id_].path
                if isinstance(features, PartialFeatures):
                    left_out[path] = Failure(path, "Its extraction has not ended.")
                    continue
                is_coded = bool(knowing) and any(fact.row.correct is None for _, fact in known[id_])
                predicted = [] if is_coded else _predicted(videos, videos.covered[id_], features, own_codes, options)
                events += _with_facts(predicted, [own for own in known[id_] if own[0] in own_codes])
                durations[path] = features.duration_seconds
                advance(1)
    # A video that one model can't read would seem to lack its codes.
    durations = {video: durations[video] for video in sorted(durations) if video not in left_out}
    events = sorted(event for event in events if event.video in durations)
    return Coding(
        model=" and ".join(models),
        codes=codes,
        durations_seconds=durations,
        events=events,
        summary=_summary(events, list(durations), codes),
        to_check=_most_doubtful(events, to_check),
        left_out=list(left_out.values()),
    )


def _codes_of_run(context: Context, options: SearchOptions) -> list[str]:
    def has_codes(run: StoredRun) -> bool:
        return bool(run.metadata.codes and (options.run or run.metadata.finished_at))

    runs = [find_run(context.workspace, options.run)] if options.run else list_runs(context.workspace)[0]
    for run in filter(has_codes, runs):
        return run.metadata.codes
    remedy = Remedy("Name the sentences to look for, or first run {} on labels whose texts repeat.", Stage("train"))
    raise InputError(f"{options.run} is no run of codes." if options.run else "No run has learnt codes.", remedy)


def _predicted(
    videos: OpenVideos, video: VideoFile, features: VideoFeatures, codes: list[str], options: SearchOptions
) -> list[Event]:
    """Kept for each video as soon as they are known, so that a command that is stopped goes on from there."""
    workspace, selection, localizer = videos.context.workspace, videos.selection, videos.localizer
    assert selection and localizer.model
    run = selection.run
    model = (str(run.path), stamp(run.path.stat())) if run else constants_for(workspace, selection.kind).to_json()
    key = fingerprint(model, selection.kind.id, codes, features.identity, features.shots_fingerprint)
    if (
        found := (read_json(path := workspace.prepared / "events" / f"{key}.json", FORMAT_VERSION) or {}).get("events")
    ) is None:
        whole = Segment.of(video, features, features.load(every_shot=localizer.model.ends_on_rows))
        results = localizer.localize([(whole, query) for query in localizer.encode(codes)], SearchOptions(all=True))
        found = [
            [own.start_seconds, own.end_seconds, each.query, own.score] for each in results for own in each.moments
        ]
        with suppress(OSError):  # A read-only workspace only costs time.
            write_json(path, FORMAT_VERSION, {"events": found})
    events = (Event(video.path, start, end, code, "predicted", score) for start, end, code, score in found)
    return [event for event in events if event.score >= (options.min_score or 0)]


def _with_facts(predicted: Sequence[Event], facts: Sequence[tuple[str, Fact]]) -> list[Event]:
    def is_judged(event: Event) -> bool:
        return any(code == event.code and fact.covers((event.start_seconds, event.end_seconds)) for code, fact in facts)

    return [event for event in predicted if not is_judged(event)] + [
        Event(fact.video.path, *fact.row.as_typed(fact.span), code, "confirmed")
        for code, fact in facts
        if fact.row.correct is not False
    ]


def _summary(events: Sequence[Event], videos: Sequence[str], codes: Sequence[str]) -> list[Total]:
    groups = defaultdict(list)
    for event in events:
        groups[event.video, event.code].append(event)
    totals = []
    for video, code in ((video, code) for video in videos for code in codes):
        own = groups[video, code]
        seconds = sum(event.end_seconds - event.start_seconds for event in own)
        mean, first = (seconds / len(own), own[0].start_seconds) if own else (None, None)
        confirmed = sum(event.status == "confirmed" for event in own)
        totals.append(Total(video, code, len(own), confirmed, float(seconds), mean, first))
    return totals


def _most_doubtful(events: Sequence[Event], count: int) -> list[Event]:
    """The lowest scores first, spread over the codes."""
    listed, doubts = Counter[str](), []
    for event in sorted((event for event in events if event.status == "predicted"), key=lambda event: event.score):
        doubts.append((event.score + _REPEAT_COST * listed[event.code], event))
        listed[event.code] += 1
    return [event for _, event in sorted(doubts)[:count]]
