"""A dataset's answers, and the blind baselines that they are compared with."""

from collections.abc import Mapping, Sequence

from grounding.evaluation.baselines import WHOLE_VIDEO, best_fixed_span, blind_answers
from grounding.evaluation.metrics import MOMENTS_SCORED, Scores, Ties
from grounding.moments import Moment, Span
from workflows.answering.candidates import Stretch
from workflows.answering.localizer import EncodedQuery, Localizer
from workflows.answering.wanted import Wanted
from workflows.datasets.dataset import Dataset, Pair
from workflows.features.tracks import TrackFile
from workflows.workspace.progress import SILENT, Progress

Answers = list[tuple[Moment, ...]]
SCORED = Wanted(MOMENTS_SCORED)

# Enough to fill a model's batches, and few enough to bound the memory.
_PAIRS_AT_ONCE = 256


def answer_pairs(
    localizer: Localizer,
    dataset: Dataset,
    queries: Sequence[EncodedQuery],
    wanted: Wanted = SCORED,
    texts: Mapping[str, Sequence[TrackFile]] = {},
    progress: Progress = SILENT,
) -> Answers:
    """Every pair's moments, from its video's features and its `texts`, by id. Without either it has none."""
    answers: Answers = [()] * len(dataset.pairs)
    by_video: dict[object, list[int]] = {}
    for index, pair in enumerate(dataset.pairs):
        if pair.video and (pair.features or texts.get(pair.video.id)):
            by_video.setdefault((pair.video, pair.features and pair.features.identity), []).append(index)
    every_shot = bool(localizer.model and localizer.model.ends_on_rows)
    asked: dict[int, tuple[Stretch, EncodedQuery]] = {}
    with progress.task("Answering", sum(map(len, by_video.values())), "pairs") as advance:
        for number, indexes in enumerate(by_video.values(), 1):
            video, features = dataset.pairs[indexes[0]].video, dataset.pairs[indexes[0]].features
            assert video is not None
            timeline = dataset.timeline(indexes[0], every_shot) if features else None
            whole = Stretch.of(video, features, timeline, [file.load() for file in texts.get(video.id, ())])
            asked |= {index: (whole, queries[index]) for index in indexes}
            if len(asked) >= _PAIRS_AT_ONCE or number == len(by_video):
                for index, result in zip(asked, localizer.localize(list(asked.values()), wanted), strict=True):
                    answers[index] = result.moments
                advance(len(asked))
                asked.clear()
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
