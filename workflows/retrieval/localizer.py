"""The one way from queries to moments: encode them, gather each track's evidence, rank the moments, refine them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from grounding.models.windows import crop
from grounding.moments import Answer, Moment, overlap_share
from grounding.occurrences import fitting_moments
from grounding.samples import Query, Sample
from grounding.text_search import fuse
from workflows.options import SearchOptions
from workflows.refiners import REFINERS, candidate_count
from workflows.refiners.candidates import Candidate, Segment
from workflows.refiners.vlm import limits_note
from workflows.retrieval.file_names import NameMatch, with_names
from workflows.retrieval.models import LoadedModel
from workflows.retrieval.results import Curve, Match, Result, SearchResult
from workflows.retrieval.texts import TextMatcher
from workflows.workspace.context import Context
from workflows.workspace.progress import some_of

# How many moments a text track is asked for when some will be left out.
_MOMENTS_TO_CHOOSE_FROM = 100
# Of the shorter of two moments, the share that lies in the other when they are the same one.
_SAME_MOMENT = 0.5

Evidence = list[tuple[Segment, Answer]]


@dataclass(frozen=True)
class EncodedQuery:
    text: str
    # None when the picture isn't searched, or its model knows none of the words.
    inputs: Query | None


Asked = Sequence[tuple[Segment, EncodedQuery]]


class Localizer:
    """Without a `model` of the picture, it searches only speech and on-screen text."""

    def __init__(self, context: Context, model: LoadedModel | None, refines: bool = True) -> None:
        self.model, self.text_matcher = model, TextMatcher(context)
        self.name = model.name if model else "text matching"
        self._refiners = [refiner(context) for refiner in REFINERS if refines]

    def encode(self, queries: Sequence[str]) -> list[EncodedQuery]:
        encoder = self.model.encoder if self.model else None
        readable = [query for query in dict.fromkeys(queries) if encoder and encoder.can_read(query)]
        inputs = dict(zip(readable, encoder.encode(readable) if encoder and readable else [], strict=True))
        return [EncodedQuery(query, inputs.get(query)) for query in queries]

    def localize(self, asked: Asked, options: SearchOptions) -> list[Result]:
        """A result for each query in its own video. One video's queries should follow each other, to share work."""
        tracks = self.pictures(asked, options, candidate_count(options)), self._texts(asked, options)
        results = []
        for (whole, query), picture, texts in zip(asked, *tracks, strict=True):
            found = self.result(query, picture, texts, options)
            # The curves of the track that matched best come first.
            curves = [
                *(found.matches[0].curves if found.matches else ()),
                *(c for pair in picture + texts for c in _curves(*pair)),
            ]
            attention = picture[0][1].word_attention if picture else None
            words = self.model.encoder.tokens(query.text) if self.model and attention else []
            results.append(
                Result.of(
                    found, whole.video.path, whole.duration_seconds, curves, zip(words, attention or (), strict=False)
                )
            )
        return results

    def pictures(self, asked: Asked, options: SearchOptions, count: int, searched_seconds: float = 0) -> list[Evidence]:
        """Each query's best `count` moments in its segment, judged as a part of all that is searched."""
        parts = {segment: _within(segment, options) for segment in dict.fromkeys(segment for segment, _ in asked)}
        samples = {
            place: Sample(timeline, query.inputs)
            for place, (segment, query) in enumerate(asked)
            if (timeline := parts[segment].timeline) and query.inputs
        }
        answers = (
            self.model.find([*samples.values()], count, options.all, searched_seconds) if self.model and samples else []
        )
        by_place = dict(zip(samples, answers, strict=True))
        return [
            [(parts[segment], by_place[place])] if place in by_place else [] for place, (segment, _) in enumerate(asked)
        ]

    def result(
        self,
        query: EncodedQuery,
        pictures: Evidence,
        texts: Evidence,
        options: SearchOptions,
        videos: int = 1,
        names: Mapping[str, NameMatch] = {},
    ) -> SearchResult:
        """The best moments in the evidence from that many videos."""
        texts = [(segment, fitting_moments(answer) if options.all else answer) for segment, answer in texts]
        ranked = self._rank(pictures + texts, options, options.most_per_video(videos), names)
        for refiner in self._refiners:
            ranked = refiner.refine(query.text, ranked, options)
        ranked = [each for each in ranked if options.min_score is None or each.moment.score >= options.min_score]
        ranked = [each for each in ranked if not (options.all and each.moment.fits is False)]
        matches = tuple(
            Match(
                video=candidate.segment.video.path,
                # A refiner may have moved an end past the time that is wanted.
                moment=_clamped(candidate.moment, options) or candidate.moment,
                query=query.text,
                rank=rank,
                duration_seconds=candidate.segment.duration_seconds,
                curves=_curves(candidate.segment, candidate.answer),
            )
            for rank, candidate in enumerate(
                sorted(ranked, key=lambda each: each.moment.fits is False)[: options.count], 1
            )
        )
        was_read = query.inputs or texts or not self.model
        found = matches[0].moment.fits if matches else False if was_read else None
        note = self._note(query.text, options) if not matches or matches[0].moment.track == "picture" else None
        fitting = Counter(match.video for match in matches if match.moment.fits)
        if len(matches) > (most := options.most_per_video(videos)) and (
            full := [name for name in fitting if fitting[name] == most]
        ):
            note = f"{note or ''} A video gets at most {most} places, and more may fit in {some_of(full, 2)}.".strip()
        return SearchResult(query=query.text, matches=matches, found=found, model=self.name, note=note, covered=videos)

    def _texts(self, asked: Asked, options: SearchOptions) -> list[Evidence]:
        self.text_matcher.prepare([query.text for segment, query in asked if segment.texts])
        evidence: list[Evidence] = []
        for segment, group in groupby(asked, key=lambda pair: pair[0]):
            queries = [query.text for _, query in group]
            by_track = [
                self.text_matcher.answer(text, queries, text_count(options), segment.texts) for text in segment.texts
            ]
            evidence += [[(segment, answers[place]) for answers in by_track] for place in range(len(queries))]
        return evidence

    def _rank(
        self, evidence: Evidence, options: SearchOptions, most_per_video: int, names: Mapping[str, NameMatch]
    ) -> list[Candidate]:
        """The best moments in their videos' own time, each of them once. Those that don't fit come last."""
        candidates, on_rows = [], bool(self.model and self.model.ends_on_rows)
        places = [(segment.video.id, segment.start_seconds) for segment, _ in evidence]
        for (segment, _), answer in zip(evidence, fuse([answer for _, answer in evidence], places), strict=True):
            for moment in answer.moments:
                start, end = segment.start_seconds + moment.start_seconds, segment.start_seconds + moment.end_seconds
                # A plug-in model may judge only its answer as a whole.
                fits = answer.found if moment.fits is None else moment.fits
                if placed := _clamped(replace(moment, start_seconds=start, end_seconds=end, fits=fits), options):
                    candidates.append(Candidate(placed, segment, answer, on_rows and moment.track == "picture"))
        candidates = [each for each in with_names(candidates, names) if _clamped(each.moment, options)]
        ranked, by_video, count = list[Candidate](), defaultdict[str, list[Candidate]](list), candidate_count(options)
        # Equal scores would otherwise come in the order of the index's files, which differs once it is read again.
        candidates.sort(key=lambda each: (each.moment.fits is False, -each.moment.score, each.segment.video.path))
        for new in candidates:
            own = by_video[new.segment.video.id]
            # Two tracks, or two overlapping segments of one video, may each hold the moment.
            repeats = (
                old.answer is not new.answer and overlap_share(old.moment, new.moment) > _SAME_MOMENT for old in own
            )
            if len(ranked) < count and len(own) < most_per_video and not any(repeats):
                ranked.append(new)
                own.append(new)
        return ranked

    def _note(self, query: str, options: SearchOptions) -> str | None:
        if self.model is None:
            return None
        notes = [self.model.encoder.note(query), None if options.vlm or options.image else limits_note(query)]
        return " ".join(filter(None, notes)) or None


def text_count(options: SearchOptions) -> int:
    """How many moments to ask a text track for. It is read whole, also when only a part of the video is wanted."""
    is_filtered = options.all or options.from_ or options.to is not None
    return max(options.count, _MOMENTS_TO_CHOOSE_FROM) if is_filtered else options.count


def _within(segment: Segment, options: SearchOptions) -> Segment:
    if segment.timeline is None or not (options.from_ or options.to is not None):
        return segment
    start, end = (time - segment.start_seconds for time in options.within_seconds)
    start, end = max(start, 0.0), min(end, segment.timeline.duration_seconds)
    timeline = crop(segment.timeline, (start, end)) if start < end else None
    return replace(segment, timeline=timeline, start_seconds=segment.start_seconds + start)


def _clamped(moment: Moment, options: SearchOptions) -> Moment | None:
    earliest, latest = options.within_seconds
    if earliest <= moment.start_seconds < moment.end_seconds <= latest:
        return moment
    start, end = max(moment.start_seconds, earliest), min(moment.end_seconds, latest)
    return replace(moment, start_seconds=start, end_seconds=end) if start < end else None


def _curves(segment: Segment, answer: Answer) -> tuple[Curve, ...]:
    return tuple(
        Curve(name, tuple((curve.times_seconds + segment.start_seconds).tolist()), tuple(curve.values.tolist()))
        for name, curve in answer.curves.items()
    )
