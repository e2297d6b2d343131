"""Which videos a run is checked on, and how it compares there with the baselines."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from extractors.errors import DownloadError
from grounding.evaluation.baselines import WHOLE_VIDEO, blind_answers
from grounding.evaluation.differences import paired_difference
from grounding.evaluation.events import count_hits, f1_by_video
from grounding.evaluation.metrics import Ties
from grounding.moments import Span
from workflows.datasets.codes import with_absent_codes
from workflows.datasets.dataset import Dataset
from workflows.options import SearchOptions
from workflows.retrieval.localizer import Localizer
from workflows.retrieval.models import LoadedModel, ZeroShotModel
from workflows.retrieval.scoring import SCORED, Answers, answer_pairs, score
from workflows.runs.checkpoints import Lead, RunMetadata
from workflows.workspace.context import Context
from workflows.workspace.folder import fingerprint
from workflows.workspace.progress import counted

_HELD_OUT_SHARE = 0.15
_FEWEST_VIDEOS_TO_HOLD_OUT = 5
# Below both, a share of the videos would say little and be missed in training, and training is quick.
_FEW_VIDEOS, _FEW_PAIRS = 50, 2000
# Once this many videos have been held out, the remaining folds are skipped.
_ENOUGH_HELD_OUT = 13

Split = tuple[Dataset, Dataset]
# Answers each pair of a dataset.
_System = Callable[[Dataset, SearchOptions], Answers]


@dataclass(frozen=True)
class HeldOut:
    """Labels, and a model and a best fixed span that were fitted without their videos."""

    dataset: Dataset
    model: LoadedModel
    fixed_span: Span


def video_ids(dataset: Dataset) -> list[str]:
    return [dataset.features(index).stored.video_id for index in range(len(dataset.pairs))]


def split_videos(dataset: Dataset, folds: int, has_codes: bool) -> tuple[Split, list[Split]]:
    """The run's own training and validation sets, and those of each fold if it is cross-validated instead.

    Videos are taken in the order of their hashes, so that adding labels changes the split little.
    """
    ids, progress = video_ids(dataset), dataset.context.progress
    # A video that has only verdicts on codes can't tell a false alarm, so it is never held out.
    coded = (id_ for id_, pair in zip(ids, dataset.pairs, strict=True) if not (has_codes and pair.row.correct))
    videos = sorted(set(coded), key=fingerprint)

    def without(held: Sequence[str]) -> Split:
        is_held = np.isin(ids, held)
        training, validation = ([dataset.pairs[i] for i in np.flatnonzero(own)] for own in (~is_held, is_held))
        wrong = [pair for pair in dataset.wrong if pair.features and pair.features.stored.video_id not in held]
        return replace(dataset, pairs=training, wrong=wrong), replace(dataset, pairs=validation, wrong=())

    if (folds := min(folds, len(videos))) > 1 and len(videos) < _FEW_VIDEOS and len(ids) < _FEW_PAIRS:
        held_out = [
            videos[fold::folds] for fold in range(min(folds, math.ceil(_ENOUGH_HELD_OUT * folds / len(videos))))
        ]
        checked = sum(map(len, held_out))
        progress.say(f"Cross-validating on {checked} of the {len(videos)} videos, then training on all of them.")
        return without([]), [*map(without, held_out)]
    if len(videos) < _FEWEST_VIDEOS_TO_HOLD_OUT:
        progress.say(f"{counted(len(videos), 'video')}: too few to hold any out, so nothing is validated.")
        return without([]), []
    held = videos[: math.ceil(_HELD_OUT_SHARE * len(videos))]
    progress.say(f"Holding out {len(held)} of {len(videos):,} videos for validation.")
    return without(held), []


def validated(context: Context, metadata: RunMetadata, parts: Sequence[HeldOut], are_folds: bool) -> RunMetadata:
    """With the models' figures and the baselines', and the lead over the best baseline."""
    systems: dict[str, list[_System]] = {
        "run": [_of_model(context, part.model) for part in parts],
        "whole_video": [_blind(WHOLE_VIDEO)] * len(parts),
        "fixed_span": [_blind(part.fixed_span) for part in parts],
    }
    if metadata.features.has_text_encoder:
        systems["zero_shot"] = [_of_model(context, ZeroShotModel(context, metadata.features))] * len(parts)
    values: dict[str, dict[str, np.ndarray]] = {}
    for name, own in systems.items():
        try:
            values[name] = _values(parts, own, metadata.codes, metadata.settings["ties"])
        except DownloadError as error:
            context.progress.warn(f"The run can't be compared with zero-shot. {error.reason}", error.remedy)
    means = {name: {key: 100 * float(each.mean()) for key, each in own.items()} for name, own in values.items()}
    figures, metric = means.pop("run"), metadata.metric
    best = max(means, key=lambda name: means[name][metric])
    videos = [video for part in parts for video in video_ids(part.dataset)]
    ours, theirs = (100.0 * values[name][metric][None] for name in ("run", best))
    points, interval = paired_difference(ours, theirs, sorted(set(videos)) if metadata.codes else videos)
    lead = Lead(over=best, points=points, interval=interval, videos=len(set(videos)), cross_validated=are_folds)
    return metadata.model_copy(
        update={"validation": figures, "baselines": means, "lead": lead, "validation_pairs": len(videos)}
    )


def _values(
    parts: Sequence[HeldOut], systems: Sequence[_System], codes: Sequence[str], ties: Ties
) -> dict[str, np.ndarray]:
    """Each metric for each pair; and for codes, "F1" for each video."""
    datasets = [part.dataset for part in parts]
    answers = [answer for dataset, system in zip(datasets, systems, strict=True) for answer in system(dataset, SCORED)]
    values = score([pair for dataset in datasets for pair in dataset.pairs], answers, ties).by_pair
    if not codes:
        return values
    counts: dict[str, np.ndarray] = {}
    for dataset, system in zip((with_absent_codes(own, codes) for own in datasets), systems, strict=True):
        found = system(dataset, SearchOptions(all=True))
        for video, pair, moments in zip(video_ids(dataset), dataset.pairs, found, strict=True):
            truth, events = pair.row.windows, [(moment.start_seconds, moment.end_seconds) for moment in moments]
            counts[video] = counts.get(video, 0) + np.array([count_hits(truth, events), len(truth) + len(events)])
    return {"F1": f1_by_video(*np.transpose([counts[video] for video in sorted(counts)])), **values}


def _of_model(context: Context, model: LoadedModel) -> _System:
    localizer = Localizer(context, model)
    return lambda dataset, options: answer_pairs(
        localizer, dataset, localizer.encode([pair.row.query for pair in dataset.pairs]), options
    )


def _blind(shares: Span) -> _System:
    return lambda dataset, _: blind_answers(shares, [pair.row.duration_seconds or 0.0 for pair in dataset.pairs])
