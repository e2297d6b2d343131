"""The one way from queries to moments: encode them, gather each track's evidence, rank the moments, refine them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from grounding.errors import GroundingError
from grounding.models.windows import crop
from grounding.moments import Answer
from grounding.occurrences import every_occurrence
from grounding.queries import clean_query
from grounding.samples import Query, Sample
from grounding.zero_shot.decision import RuleAnswer
from workflows.answering.candidates import Candidate, Stretch
from workflows.answering.image_queries import ImageModel
from workflows.answering.models import LoadedModel
from workflows.answering.ranking import rank
from workflows.answering.results import Curve, Match, Result
from workflows.answering.shot_boundaries import ShotBoundaries
from workflows.answering.text_matcher import TextMatcher
from workflows.answering.vlm import VlmRefiner, VlmSettings, limits_note
from workflows.answering.wanted import Wanted
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError

# How many moments a track is asked for when a later step chooses among them.
_MOMENTS_FOR_A_SECOND_LOOK = 20
_MOMENTS_TO_CHOOSE_FROM = 100
# With `every_occurrence`, a passage counts when it scores this share of the best one's score.
_LEAST_SHARE_OF_BEST = 0.5

Evidence = list[tuple[Stretch, Answer]]


@dataclass(frozen=True)
class EncodedQuery:
    text: str
    # None when the picture isn't searched, or its model knows none of the words.
    inputs: Query | None


def check_queries(queries: Iterable[str]) -> list[str]:
    """The queries in their clean form. Stages call it first too, so that a slip costs no extraction."""
    try:
        return [clean_query(query) for query in queries]
    except GroundingError as error:
        raise InputError(f"Can't search for that: {error}. Describe the moment in a sentence.") from error


class Localizer:
    """Without a `model` of the picture, it searches only speech and on-screen text."""

    def __init__(self, context: Context, model: LoadedModel | None) -> None:
        self.model, self._context = model, context
        self.name = model.name if model else "text matching"
        self._shot_boundaries = ShotBoundaries(context)
        self._vlms: dict[VlmSettings, VlmRefiner] = {}

    @cached_property
    def text_matcher(self) -> TextMatcher:
        return TextMatcher(self._context)

    def encode(self, queries: Sequence[str]) -> list[EncodedQuery]:
        encoder = self.model.encoder if self.model else None
        readable = [query for query in dict.fromkeys(queries) if encoder and encoder.can_read(query)]
        inputs = dict(zip(readable, encoder.encode(readable) if encoder and readable else [], strict=True))
        return [EncodedQuery(query, inputs.get(query)) for query in queries]

    def localize(self, asked: Sequence[tuple[Stretch, EncodedQuery]], wanted: Wanted) -> list[Result]:
        """A result for each query in its video. One video's queries should follow each other, to share work."""
        limited = {stretch: _within(stretch, wanted) for stretch in dict.fromkeys(stretch for stretch, _ in asked)}
        asked = [(limited[stretch], query) for stretch, query in asked]
        pictures = self._picture_evidence(asked, wanted, _ranked_count(wanted))
        texts = self._text_evidence(asked, wanted)
        results = []
        for (stretch, query), picture, text in zip(asked, pictures, texts, strict=True):
            ranked, found = self._best(query, picture + text, wanted, _ranked_count(wanted))
            # The curves of the track that matched best come first.
            answers = [candidate.answer for candidate in ranked[:1]] + [answer for _, answer in picture + text]
            attention = picture[0][1].word_attention if picture else None
            words = self.model.encoder.tokens(query.text) if self.model and attention else []
            results.append(
                Result(
                    query=query.text,
                    moments=tuple(candidate.moment for candidate in ranked),
                    found=found,
                    model=self.name,
                    note=self._note(query, ranked, wanted),
                    video=stretch.video.path,
                    duration_seconds=stretch.duration_seconds,
                    curves=_curves(stretch, answers),
                    word_attention=tuple(zip(words, attention or (), strict=False)),
                )
            )
        return results

    def in_library(
        self, stretch: Stretch, query: EncodedQuery, wanted: Wanted, count: int, searched_seconds: float
    ) -> Evidence:
        """The picture's best `count` moments in one stretch, judged as a part of all that is searched."""
        return self._picture_evidence([(_within(stretch, wanted), query)], wanted, count, searched_seconds)[0]

    def across(
        self, pictures: Evidence, texts: Evidence, query: EncodedQuery, wanted: Wanted, most_per_video: int
    ) -> tuple[list[Match], bool | None, str | None]:
        """One query's best moments in many videos, whether it is found, and a note."""
        ranked, found = self._best(
            query, pictures + [(s, _occurrences(a, wanted)) for s, a in texts], wanted, most_per_video
        )
        matches = [
            Match(
                video=candidate.stretch.video.path,
                moment=candidate.moment,
                query=query.text,
                rank=place,
                duration_seconds=candidate.stretch.duration_seconds,
                curves=_curves(candidate.stretch, [candidate.answer]),
            )
            for place, candidate in enumerate(ranked, 1)
        ]
        return matches, found, self._note(query, ranked, wanted)

    def _picture_evidence(
        self, asked: Sequence[tuple[Stretch, EncodedQuery]], wanted: Wanted, count: int, searched_seconds: float = 0.0
    ) -> list[Evidence]:
        samples = {
            place: Sample(stretch.timeline, query.inputs)
            for place, (stretch, query) in enumerate(asked)
            if stretch.timeline and query.inputs
        }
        evidence: list[Evidence] = [[] for _ in asked]
        if wanted.every_occurrence:
            count = 1 if self.model and self.model.judges_relevance else _MOMENTS_TO_CHOOSE_FROM
        answers = self.model.answer(list(samples.values()), count) if self.model and samples else []
        for (place, sample), answer in zip(samples.items(), answers, strict=True):
            seconds = max(searched_seconds, sample.timeline.duration_seconds)
            if wanted.every_occurrence and not isinstance(self.model, ImageModel):
                answer = replace(answer, moments=every_occurrence(sample.timeline, answer, seconds))
            elif wanted.every_occurrence:
                answer = _occurrences(answer, wanted)
            elif isinstance(answer, RuleAnswer) and searched_seconds:
                answer = replace(answer, moments=answer.relevance.moments(answer.moments, seconds))
            evidence[place].append((asked[place][0], answer))
        return evidence

    def _text_evidence(self, asked: Sequence[tuple[Stretch, EncodedQuery]], wanted: Wanted) -> list[Evidence]:
        if with_text := [query.text for stretch, query in asked if stretch.texts]:
            self.text_matcher.prepare(with_text)
        evidence: list[Evidence] = []
        for _, group in groupby(asked, key=lambda pair: (pair[0].video, *map(id, pair[0].texts))):
            stretches, queries = zip(*((stretch, query.text) for stretch, query in group), strict=True)
            by_track = [self.text_matcher.answer(text, queries, text_count(wanted)) for text in stretches[0].texts]
            for place, stretch in enumerate(stretches):
                evidence.append([(stretch, _occurrences(answers[place], wanted)) for answers in by_track])
        return evidence

    def _best(
        self, query: EncodedQuery, evidence: Evidence, wanted: Wanted, most_per_video: int
    ) -> tuple[list[Candidate], bool | None]:
        ranked = rank(evidence, wanted, _ranked_count(wanted), most_per_video)
        if wanted.refine and self.model and self.model.ends_on_rows:
            ranked = self._shot_boundaries.refine(query.text, ranked, every=wanted.every_occurrence)
        if wanted.refine and wanted.vlm:
            if wanted.vlm not in self._vlms:
                self._vlms[wanted.vlm] = VlmRefiner(self._context, wanted.vlm)
            ranked = self._vlms[wanted.vlm].refine(query.text, ranked)
        ranked.sort(key=lambda candidate: candidate.moment.fits is False)
        ranked = [each for each in ranked if not (wanted.every_occurrence and each.moment.fits is False)]
        ranked = [candidate for candidate in ranked if candidate.moment.score >= wanted.min_score][: wanted.top]
        ranked = [_clamped(candidate, wanted) for candidate in ranked]
        if not ranked:
            return [], False if query.inputs or evidence or not self.model else None
        return ranked, ranked[0].moment.fits

    def _note(self, query: EncodedQuery, ranked: Sequence[Candidate], wanted: Wanted) -> str | None:
        if self.model is None or (ranked and ranked[0].moment.track != "picture"):
            return None
        has_words = not (wanted.vlm or isinstance(self.model, ImageModel))
        notes = [self.model.encoder.note(query.text), limits_note(query.text) if has_words else None]
        return " ".join(filter(None, notes)) or None


def text_count(wanted: Wanted) -> int:
    """How many moments to ask a text track for. It is read whole, also when only a part of the video is wanted."""
    is_filtered = wanted.every_occurrence or wanted.is_limited_in_time
    return max(wanted.top, _MOMENTS_TO_CHOOSE_FROM) if is_filtered else wanted.top


def _ranked_count(wanted: Wanted) -> int:
    return max(wanted.top, _MOMENTS_FOR_A_SECOND_LOOK) if wanted.vlm else wanted.top


def _occurrences(answer: Answer, wanted: Wanted) -> Answer:
    if not wanted.every_occurrence:
        return answer
    least = _LEAST_SHARE_OF_BEST * max((moment.score for moment in answer.moments), default=0)
    return replace(answer, moments=tuple(moment for moment in answer.moments if moment.fits and moment.score >= least))


def _within(stretch: Stretch, wanted: Wanted) -> Stretch:
    if stretch.timeline is None or not wanted.is_limited_in_time:
        return stretch
    start, end = (time - stretch.start_seconds for time in wanted.within_seconds)
    start, end = max(start, 0.0), min(end, stretch.timeline.duration_seconds)
    timeline = crop(stretch.timeline, (start, end)) if start < end else None
    return replace(stretch, timeline=timeline, start_seconds=stretch.start_seconds + start)


def _clamped(candidate: Candidate, wanted: Wanted) -> Candidate:
    """A refiner may have moved an end past the time that is wanted."""
    moment, (earliest, latest) = candidate.moment, wanted.within_seconds
    start, end = max(moment.start_seconds, earliest), min(moment.end_seconds, latest)
    return (
        replace(candidate, moment=replace(moment, start_seconds=start, end_seconds=end)) if start < end else candidate
    )


def _curves(stretch: Stretch, answers: Sequence[Answer]) -> tuple[Curve, ...]:
    curves: dict[str, Curve] = {}
    for answer in answers:
        for name, curve in answer.curves.items():
            offset = 0.0 if name in ("speech", "text") else stretch.start_seconds
            curves.setdefault(
                name, Curve(name, tuple((curve.times_seconds + offset).tolist()), tuple(curve.values.tolist()))
            )
    return tuple(curves.values())
