"""What the codes model trains on: whole videos, each with all its labels and verdicts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from grounding.samples import Query, Sample
from workflows.datasets.dataset import Dataset, Pair
from workflows.encoders.queries import CodeEncoder, TextEmbedder
from workflows.features.store import FeatureKind
from workflows.retrieval.calibration import constants_for
from workflows.runs.settings import Settings
from workflows.training.fine_tuning import Parent
from workflows.training.prepare import Prepared, Samples
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError

# An epoch goes over a small set up to this many times, for between these numbers of crops.
_MOST_PASSES, _FEWEST_CROPS, _ENOUGH_CROPS = 5, 320, 640
# Of an epoch, the most that goes to videos with only verdicts, of which little is known.
_MOST_JUDGED = 0.5


class _CodedVideos(Samples):
    """Each sample is one of these groups of pairs, which share their video."""

    def __init__(
        self, dataset: Dataset, groups: Sequence[list[Pair]], encoder: CodeEncoder, settings: Settings
    ) -> None:
        texts = ([pair.row.query for pair in own for _ in pair.row.windows] for own in groups)
        queries = [Query(word_ids=np.array([encoder.id_of(text) for text in own])) for own in texts]
        super().__init__(replace(dataset, pairs=[own[0] for own in groups]), queries, settings)
        self._groups = groups

    def __getitem__(self, index: Any) -> Any:
        rows = [pair.row for pair in self._groups[index]]
        truth, wrong = (
            tuple(span for row in rows if (row.correct is False) == is_wrong for span in row.windows)
            for is_wrong in (False, True)
        )
        return Sample(self.dataset.timeline(index), self.queries[index], truth, wrong, _is_coded(self._groups[index]))


def prepare_codes(
    context: Context,
    kind: FeatureKind,
    training: Dataset,
    validation: Dataset,
    settings: Settings,
    parent: Parent | None,
    codes: list[str],
) -> Prepared:
    from grounding.models.base import Priors, Sizes
    from grounding.models.codes.model import CROP_ROWS
    from grounding.models.codes.states import find_states

    encoder, groups = CodeEncoder(codes), _by_video(training)
    videos, is_coded = _CodedVideos(training, groups, encoder, settings), np.array([*map(_is_coded, groups)])
    if not is_coded.any():
        raise InputError("Verdicts alone can't teach codes. Label every occurrence in at least one video.")
    vectors = bank = None
    if kind.has_text_encoder:
        embedder = TextEmbedder.of(context, kind, "Zero-shot")
        vectors, bank = np.array([query.vector for query in embedder.encode(codes)]), embedder.background
    sizes = Sizes(
        kind.dimension,
        words=len(codes),
        sentence=0 if bank is None else kind.dimension,
        bank=0 if bank is None else len(bank),
        states=parent.run.metadata.sizes["states"] if parent else len(find_states(videos, len(codes))),
    )
    # The model crops each video that it is given, so a video stands in an epoch once for each crop of it.
    crops = np.array([max(1, videos.dataset.features(i).stored.row_count / CROP_ROWS) for i in range(len(videos))])
    total = max(crops[is_coded].sum(), np.clip(_MOST_PASSES * crops.sum(), _FEWEST_CROPS, _ENOUGH_CROPS))
    crops[~is_coded] *= min(
        1, _MOST_JUDGED / (1 - _MOST_JUDGED) * crops[is_coded].sum() / max(crops[~is_coded].sum(), 1)
    )
    edges = np.ceil(np.cumsum(crops) * total / crops.sum() - 1e-6).astype(int)
    epoch = [groups[index] for index in np.arange(len(videos)).repeat(np.diff(edges, prepend=0))]
    samples = _CodedVideos(training, epoch, encoder, settings)
    held_out = _CodedVideos(validation, _by_video(validation), encoder, settings)
    priors = Priors(videos, vectors, bank, constants_for(context.workspace, kind))
    return Prepared(samples, held_out, validation, codes, encoder, sizes, priors, parent)


def _by_video(dataset: Dataset) -> list[list[Pair]]:
    groups = defaultdict(list)
    for pair in (*dataset.pairs, *dataset.wrong):
        groups[pair.features and pair.features.identity].append(pair)
    return list(groups.values())


def _is_coded(pairs: Sequence[Pair]) -> bool:
    return any(pair.row.correct is None for pair in pairs)
