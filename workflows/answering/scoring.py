"""A dataset's answers, and the blind baselines that they are compared with."""

from collections.abc import Sequence

from grounding.evaluation.baselines import WHOLE_VIDEO, best_fixed_span, blind_answers
from grounding.evaluation.metrics import MOMENTS_SCORED, Scores, Ties
from grounding.moments import Moment, Span
from workflows.answering.candidates import Stretch
from workflows.answering.localizer import EncodedQuery, Localizer
from workflows.datasets.dataset import Dataset, Pair
from workflows.workspace.progress import SILENT, Progress

Answers = list[tuple[Moment, ...]]

# Enough to fill a model's batches, and few enough to bound the memory.
_PAIRS_AT_ONCE = 256


def answer_pairs(
    localizer: Localizer,
    dataset: Dataset,
    queries: Sequence[EncodedQuery],
    refine: bool = True,
    progress: Progress = SILENT,
) -> Answers:
    """Every pair's moments. A pair without features has none."""
    answers: Answers = [()] * len(dataset.pairs)
    present = [index for index, pair in enumerate(dataset.pairs) if pair.features]
    present.sort(key=lambda index: dataset.features(index).identity)
    with progress.task("Answering", len(present), "pairs") as advance:
        for first in range(0, len(present), _PAIRS_AT_ONCE):
            lot = present[first : first + _PAIRS_AT_ONCE]
            asked = [(Stretch(dataset.features(index), dataset.timeline(index)), queries[index]) for index in lot]
            for index, result in zip(lot, localizer.localize(asked, MOMENTS_SCORED, refine), strict=True):
                answers[index] = result.moments
            advance(len(lot))
    return answers


def score(pairs: Sequence[Pair], answers: Sequence[Sequence[Moment]], ties: Ties) -> Scores:
    return Scores([pair.row.windows for pair in pairs], answers, ties)


def blind_baselines(pairs: Sequence[Pair], fixed_span: Span, ties: Ties) -> dict[str, dict[str, float]]:
    spans = {"whole_video": WHOLE_VIDEO, "fixed_span": fixed_span}
    return {name: score(pairs, blind_answers(span, _durations(pairs)), ties).means() for name, span in spans.items()}


def fixed_span_of(pairs: Sequence[Pair]) -> Span:
    return best_fixed_span([pair.row.windows for pair in pairs], _durations(pairs))


def _durations(pairs: Sequence[Pair]) -> list[float]:
    """Where nothing tells a video's duration, its last label's end stands in."""
    last_ends: dict[str, float] = {}
    for pair in pairs:
        last_ends[pair.row.video] = max(last_ends.get(pair.row.video, 0.0), *(end for _, end in pair.row.windows))
    return [pair.row.duration_seconds or last_ends[pair.row.video] for pair in pairs]
