"""The one way from queries to moments: check and encode them, ask the model, rank its moments, and refine those."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from grounding.errors import GroundingError
from grounding.moments import Answer, iou
from grounding.queries import clean_query
from grounding.samples import Query, Sample
from workflows.answering.candidates import Candidate, Refiner, Stretch
from workflows.answering.models import LoadedModel
from workflows.answering.results import Curve, Match, Result
from workflows.answering.shot_boundaries import ShotBoundaries
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError

MOST_MOMENTS = 1000
_SAME_MOMENT_IOU = 0.5


@dataclass(frozen=True)
class EncodedQuery:
    text: str
    # None when the model knows none of its words.
    inputs: Query | None


def check_queries(queries: Iterable[str], top: int = 1) -> list[str]:
    """The queries in their clean form. Stages call it first too, so that a slip costs no extraction."""
    if not 1 <= top <= MOST_MOMENTS:
        raise InputError(f"top must be from 1 to {MOST_MOMENTS}, not {top}.")
    try:
        return [clean_query(query) for query in queries]
    except GroundingError as error:
        raise InputError(f"Can't search for that: {error}. Describe the moment in a sentence.") from error


class Localizer:
    def __init__(self, context: Context, model: LoadedModel) -> None:
        self.model = model
        self._refiners: list[Refiner] = [ShotBoundaries(context)] if model.ends_on_rows else []

    def encode(self, queries: Sequence[str]) -> list[EncodedQuery]:
        encoder = self.model.encoder
        readable = [query for query in dict.fromkeys(queries) if encoder.can_read(query)]
        inputs = dict(zip(readable, encoder.encode(readable) if readable else [], strict=True))
        return [EncodedQuery(query, inputs.get(query)) for query in queries]

    def localize(self, asked: Sequence[tuple[Stretch, EncodedQuery]], top: int, refine: bool = True) -> list[Result]:
        """A result for each query in its video. One video's queries should follow each other, to share work."""
        return [
            self._result(stretch, query, answer, self._ranked(query, [(stretch, answer)], top, refine))
            for (stretch, query), answer in zip(asked, self._answers(asked, top), strict=True)
        ]

    def across(self, stretches: Iterable[Stretch], query: EncodedQuery, top: int) -> tuple[list[Match], bool | None]:
        """One query's best moments in many videos, and whether it is found."""
        answers: list[tuple[Stretch, Answer]] = []
        for stretch in stretches:
            answers.append((stretch, self._answers([(stretch, query)], top)[0]))
            # A stretch whose best moment is not among the best has nothing to give, and its rows can go.
            answers = sorted(answers, key=lambda pair: -max((moment.score for moment in pair[1].moments), default=0))
            del answers[3 * top :]
        ranked = self._ranked(query, answers, top, refine=True)
        matches = [
            Match(
                video=candidate.stretch.features.video.path,
                moment=candidate.moment,
                query=query.text,
                rank=rank,
                duration_seconds=candidate.stretch.features.duration_seconds,
                curves=_curves(candidate.stretch, candidate.answer),
            )
            for rank, candidate in enumerate(ranked, 1)
        ]
        return matches, _found(ranked)

    def _answers(self, asked: Sequence[tuple[Stretch, EncodedQuery]], top: int) -> list[Answer]:
        samples = [Sample(stretch.timeline, query.inputs) for stretch, query in asked if query.inputs]
        answers = iter(self.model.answer(samples, top))
        return [next(answers) if query.inputs else Answer(()) for _, query in asked]

    def _ranked(
        self, query: EncodedQuery, answers: Sequence[tuple[Stretch, Answer]], top: int, refine: bool
    ) -> list[Candidate]:
        candidates = []
        for stretch, answer in answers:
            for moment in answer.moments:
                start, end = (stretch.start_seconds + time for time in (moment.start_seconds, moment.end_seconds))
                candidates.append(Candidate(replace(moment, start_seconds=start, end_seconds=end), stretch, answer))
        ranked: list[Candidate] = []
        for candidate in sorted(candidates, key=lambda candidate: -candidate.moment.score):
            if len(ranked) < top and not any(_is_repeat(candidate, other) for other in ranked):
                ranked.append(candidate)
        for refiner in self._refiners if refine else ():
            ranked = refiner.refine(query.text, ranked)
        return ranked

    def _result(self, stretch: Stretch, query: EncodedQuery, answer: Answer, ranked: Sequence[Candidate]) -> Result:
        words = self.model.encoder.tokens(query.text) if answer.word_attention else []
        return Result(
            query=query.text,
            moments=tuple(candidate.moment for candidate in ranked),
            found=_found(ranked),
            model=self.model.name,
            note=self.model.encoder.note(query.text),
            video=stretch.features.video.path,
            duration_seconds=stretch.features.duration_seconds,
            curves=_curves(stretch, answer),
            word_attention=tuple(zip(words, answer.word_attention or (), strict=False)),
        )


def _found(ranked: Sequence[Candidate]) -> bool | None:
    verdicts = [candidate.answer.found for candidate in ranked if candidate.answer.found is not None]
    return any(verdicts) if verdicts else None


def _is_repeat(first: Candidate, second: Candidate) -> bool:
    """Stretches of one long video overlap, and may each hold the moment."""
    if first.stretch is second.stretch or first.stretch.features.video.id != second.stretch.features.video.id:
        return False
    return bool(
        iou(*((each.moment.start_seconds, each.moment.end_seconds) for each in (first, second))) > _SAME_MOMENT_IOU
    )


def _curves(stretch: Stretch, answer: Answer) -> tuple[Curve, ...]:
    return tuple(
        Curve(name, tuple((curve.times_seconds + stretch.start_seconds).tolist()), tuple(curve.values.tolist()))
        for name, curve in answer.curves.items()
    )
