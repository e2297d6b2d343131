"""A dataset's answers, and the blind baselines that they are compared with."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from grounding.evaluation.baselines import WHOLE_VIDEO, best_fixed_span, blind_answers
from grounding.evaluation.highlights import clip_saliency, highlight_scores
from grounding.evaluation.metrics import MOMENTS_SCORED, Scores, Ties
from grounding.moments import Moment, Span
from workflows.datasets.dataset import Dataset, Pair
from workflows.extraction.tracks import TrackFile
from workflows.options import SearchOptions
from workflows.refiners.candidates import Segment
from workflows.retrieval.localizer import EncodedQuery, Localizer
from workflows.retrieval.results import Result
from workflows.workspace.progress import SILENT, Progress
from workflows.workspace.videos import VideoFile

Answers = list[tuple[Moment, ...]]
SCORED = SearchOptions(top=MOMENTS_SCORED)

# Enough to fill a model's batches, and few enough to bound the memory.
_PAIRS_AT_ONCE = 256


def answer_pairs(
    localizer: Localizer, dataset: Dataset, queries: Sequence[EncodedQuery], options: SearchOptions = SCORED
) -> Answers:
    """Every pair's moments, from its video's features. Without features it has none."""
    moments = {index: result.moments for index, result in localize_pairs(localizer, dataset, queries, options)}
    return [moments.get(index, ()) for index in range(len(dataset.pairs))]


def localize_pairs(
    localizer: Localizer,
    dataset: Dataset,
    queries: Sequence[EncodedQuery],
    options: SearchOptions = SCORED,
    texts: Mapping[str, Sequence[TrackFile]] = {},
    progress: Progress = SILENT,
) -> Iterator[tuple[int, Result]]:
    """The index and the result of each pair whose video has features, or `texts` under its id."""
    by_video: dict[object, list[int]] = {}
    for index, pair in enumerate(dataset.pairs):
        if pair.video and (pair.features or _own(texts, pair.video)):
            by_video.setdefault((pair.video, pair.features and pair.features.identity), []).append(index)
    every_shot = bool(localizer.model and localizer.model.ends_on_rows)
    asked: dict[int, tuple[Segment, EncodedQuery]] = {}
    with progress.task("Answering", sum(map(len, by_video.values())), "pairs") as advance:
        for number, indexes in enumerate(by_video.values(), 1):
            video, features = dataset.pairs[indexes[0]].video, dataset.pairs[indexes[0]].features
            assert video is not None
            timeline = dataset.timeline(indexes[0], every_shot) if features else None
            whole = Segment.of(video, features, timeline, [file.load() for file in _own(texts, video)])
            asked |= {index: (whole, queries[index]) for index in indexes}
            if len(asked) >= _PAIRS_AT_ONCE or number == len(by_video):
                yield from zip(asked, localizer.localize(list(asked.values()), options), strict=True)
                advance(len(asked))
                asked.clear()


def _own(texts: Mapping[str, Sequence[TrackFile]], video: VideoFile) -> list[TrackFile]:
    return [file for file in texts.get(video.id, ()) if file.copy in (None, video)]


def score(
    pairs: Sequence[Pair],
    answers: Sequence[Sequence[Moment]],
    ties: Ties,
    saliency: Sequence[np.ndarray] | None = None,
    map_by_score: bool = False,
) -> Scores:
    """With each pair's `saliency`, also the highlight metrics, if every label rates its clips."""
    scores = Scores([pair.row.windows for pair in pairs], answers, ties, map_by_score)
    if saliency is not None and all(pair.row.ratings for pair in pairs):
        each = list(map(highlight_scores, (pair.row.ratings for pair in pairs), _durations(pairs), saliency))
        scores.by_pair |= {name: np.array([own[name] for own in each]) for name in each[0]}
    return scores


def blind_scores(pairs: Sequence[Pair], fixed_span: Span, ties: Ties, highlights: bool = False) -> dict[str, Scores]:
    durations, scores = _durations(pairs), {}
    for name, span in {"whole_video": WHOLE_VIDEO, "fixed_span": fixed_span}.items():
        answers = blind_answers(span, durations)
        scores[name] = score(pairs, answers, ties, list(map(clip_saliency, durations, answers)) if highlights else None)
    return scores


def blind_baselines(
    pairs: Sequence[Pair], fixed_span: Span, ties: Ties, highlights: bool = False
) -> dict[str, dict[str, float]]:
    return {name: scores.means() for name, scores in blind_scores(pairs, fixed_span, ties, highlights).items()}


def fixed_span_of(pairs: Sequence[Pair]) -> Span:
    return best_fixed_span([pair.row.windows for pair in pairs], _durations(pairs))


def _durations(pairs: Sequence[Pair]) -> list[float]:
    """Where nothing tells a video's duration, its last label's end stands in."""
    last_ends: dict[str, float] = {}
    for pair in pairs:
        last_ends[pair.row.video] = max(last_ends.get(pair.row.video, 0.0), *(end for _, end in pair.row.windows))
    return [pair.row.duration_seconds or last_ends[pair.row.video] for pair in pairs]
