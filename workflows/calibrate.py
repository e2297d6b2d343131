"""The calibrate stage: fit the zero-shot rule to labels, and keep the result in the workspace."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from extractors.storage.atomic import write_bytes
from grounding.calibration import FOLDS, Figures, LabelledVideo, absent_sentences, cross_validate
from grounding.zero_shot.constants import DEFAULT
from workflows.datasets.dataset import BRING_VIDEOS, Dataset, for_training, load_dataset
from workflows.datasets.labelled_videos import labelled_videos, read_files
from workflows.encoders.queries import TextEmbedder
from workflows.extraction.finding import FeatureFinder
from workflows.options import SearchOptions
from workflows.retrieval.calibration import constants_path
from workflows.retrieval.models import zero_shot_name
from workflows.retrieval.selection import check_reads_imports, select_model
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError

_FEWEST_PAIRS = 30


@dataclass(frozen=True)
class Calibration:
    model: str
    path: str
    # By annotation file: with the constants that fitting started from, and cross-validated.
    before: dict[str, Figures]
    after: dict[str, Figures]


def calibrate(context: Context, annotations: Sequence[Path], features: str | None, afresh: bool) -> Calibration:
    files, finder = read_files(context, list(dict.fromkeys(annotations))), FeatureFinder(context)
    videos = {video for file in files for video in labelled_videos(context, file, finder.imports).values()}
    selection = select_model(finder, SearchOptions(zero_shot=True, features=features), list(videos))
    encoder = TextEmbedder.of(context, selection.kind, "Zero-shot")
    check_reads_imports(finder, selection, list(videos))
    feature_sets = selection.sets[:1] if features else selection.sets
    datasets = {str(file.path): for_training(load_dataset(context, [file], feature_sets)) for file in files}
    for name, dataset in datasets.items():
        if not dataset.pairs:
            raise InputError(f"None of the videos of {name} was found.", BRING_VIDEOS)

    # A video that stands in several files has one fold.
    pairs = [pair for dataset in datasets.values() for pair in sorted(dataset.pairs, key=lambda pair: pair.position)]
    identities = dict.fromkeys(pair.features.identity for pair in pairs if pair.features)
    if len(identities) < FOLDS or len(pairs) < _FEWEST_PAIRS:
        raise InputError(
            f"Calibrating needs at least {_FEWEST_PAIRS} labels in {FOLDS} videos, and there are {len(pairs)} in"
            f" {len(identities)}."
        )
    folds = {identity: place % FOLDS for place, identity in enumerate(identities)}
    sets = {name: _labelled(dataset, encoder, folds) for name, dataset in datasets.items()}
    absent = encoder.encode(absent_sentences())
    with context.progress.task("Calibrating", 100, "hundredths") as advance:
        start = DEFAULT.unfitted() if afresh else DEFAULT
        constants, before, after = cross_validate(
            sets, absent, encoder.background, start, lambda share: advance(100 * share)
        )
    context.workspace.create()
    write_bytes(path := constants_path(context.workspace, selection.kind), constants.to_json().encode())
    return Calibration(zero_shot_name(selection.kind), str(path), before, after)


def _labelled(dataset: Dataset, encoder: TextEmbedder, folds: dict[tuple[str, float], int]) -> list[LabelledVideo]:
    queries, videos = encoder.encode([pair.row.query for pair in dataset.pairs]), []
    for identity, group in groupby(range(len(queries)), key=lambda index: dataset.features(index).identity):
        own = list(group)
        truths = [dataset.pairs[index].row.windows for index in own]
        videos.append(LabelledVideo(dataset.timeline(own[0]), [queries[i] for i in own], truths, folds[identity]))
    return videos
