"""The prepare stage: labels and features to what a model trains on, cached in HDF5."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, overload

import numpy as np

from extractors.errors import DamagedFileError
from extractors.storage.downloads import file_sha256
from extractors.storage.hdf5 import read_arrays, write_arrays
from extractors.text.glove import PUBLIC_SETS, glove_file, word_table
from extractors.text.tokenizers import tokenize
from grounding.models.pooling import pool
from grounding.models.windows import draw_sample
from grounding.samples import FIRST_WORD_ID, FOLDS, Query, Sample, Timeline
from workflows.datasets.dataset import Dataset
from workflows.encoders.queries import QueryEncoder, TextEmbedder, WordEncoder, query_encoder
from workflows.features.store import FeatureKind
from workflows.retrieval.calibration import constants_for
from workflows.runs.checkpoints import pack_words, unpack_words
from workflows.runs.settings import Settings
from workflows.training.fine_tuning import Parent
from workflows.workspace.context import Context
from workflows.workspace.folder import fingerprint
from workflows.workspace.progress import counted

if TYPE_CHECKING:
    from grounding.models.base import Priors, Sizes

FORMAT_VERSION = 1
COMMON_WORDS = 50_000

Arrays = dict[str, np.ndarray]


class Samples(Sequence[Sample]):
    """A dataset's pairs as samples, whose features load when they are asked for."""

    def __init__(self, dataset: Dataset, queries: Sequence[Query], settings: Settings) -> None:
        self.dataset, self.queries, self._settings = dataset, queries, settings

    def __len__(self) -> int:
        return len(self.queries)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> list[Sample]: ...
    def __getitem__(self, index: int | slice) -> Sample | list[Sample]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        row = self.dataset.pairs[index].row
        truth, wrong = ((), row.windows) if row.correct is False else (row.windows, ())
        return Sample(self.dataset.timeline(index), self.queries[index], truth, wrong, row.correct is None)

    def draw(self, index: int, random: np.random.Generator) -> Sample:
        """The sample as a model takes it: from the cache of clips, unless it has to be pooled afresh."""
        if not self._has_fixed_clips(index):
            return draw_sample(self[index], self._settings.model, random)
        clips = self.dataset.cache.get(("clips", self.dataset.features(index).identity), lambda: self._clips(index))
        return Sample(clips, self.queries[index], self.dataset.pairs[index].row.windows)

    def cache_clips(self) -> None:
        fixed = {self._clips_item(index): index for index in range(len(self)) if self._has_fixed_clips(index)}
        context = self.dataset.context
        if missing := [index for item, index in fixed.items() if not _path(context, item).exists()]:
            with context.progress.task("Pooling", len(missing), "videos") as advance:
                for index in missing:
                    self._clips(index)
                    advance(1)

    def _has_fixed_clips(self, index: int) -> bool:
        model = self._settings.model
        return self.dataset.pairs[index].row.correct is not False and (
            not model.reads_every_row and not 0 < model.window_seconds < self.dataset.features(index).duration_seconds
        )

    def _clips_item(self, index: int) -> str:
        own, model = self.dataset.features(index), self._settings.model
        return f"{own.feature_set.kind.id}/{model.pooling}-{model.clips}/{fingerprint(own.identity)}"

    def _clips(self, index: int) -> Timeline:
        def make() -> Arrays:
            clips = pool(self.dataset.timeline(index), self._settings.model.pooling, self._settings.model.clips)
            return {"rows": clips.rows, "spans_seconds": clips.spans_seconds}

        arrays = _cached(self.dataset.context, self._clips_item(index), make)
        return Timeline(arrays["rows"], arrays["spans_seconds"], self.dataset.features(index).duration_seconds)


@dataclass(frozen=True)
class Prepared:
    training: Samples
    validation: Samples
    # The same labels, as they are scored.
    validation_pairs: Dataset
    words: list[str]
    encoder: QueryEncoder
    sizes: "Sizes"
    priors: "Priors"
    parent: Parent | None = None


def prepare(
    context: Context,
    kind: FeatureKind,
    training: Dataset,
    validation: Dataset,
    settings: Settings,
    parent: Parent | None,
) -> Prepared:
    from grounding.models.base import Priors, Sizes

    labelled, training = training, replace(training, pairs=[*training.pairs, *training.wrong])
    texts = [pair.row.query for pair in (*training.pairs, *validation.pairs)]
    words: list[str] = []
    word_vectors = bank = None
    if settings.model.text_input == "words":
        arrays = _prepared_words(context, texts, len(training.pairs), settings, parent)
        words, word_vectors = unpack_words(arrays["words"]), arrays.get("vectors")
        encoder = query_encoder(context, settings.model, kind, words)
        queries = [Query(word_ids=ids) for ids in np.split(arrays["ids"], arrays["ends"][:-1])]
        own_width = 0 if word_vectors is None else word_vectors.shape[1]
        sizes = Sizes(
            kind.dimension,
            words=FIRST_WORD_ID + len(words),
            training_words=int(arrays["training_words"][0]),
            word_vector=parent.run.metadata.sizes["word_vector"] if parent else own_width,
        )
    else:
        encoder = query_encoder(context, settings.model, kind, words)
        queries = encoder.encode(texts)
        bank = encoder.background if isinstance(encoder, TextEmbedder) else None
        sizes = Sizes(
            kind.dimension, sentence=np.asarray(queries[0].vector).size, bank=0 if bank is None else len(bank)
        )
    samples = Samples(training, _in_folds(training, queries[: len(training.pairs)]), settings)
    samples.cache_clips()
    held_out = Samples(validation, queries[len(training.pairs) :], settings)
    priors = Priors(
        Samples(labelled, samples.queries[: len(labelled.pairs)], settings),
        word_vectors,
        bank,
        constants_for(context.workspace, kind),
    )
    return Prepared(samples, held_out, validation, words, encoder, sizes, priors, parent)


def _in_folds(dataset: Dataset, queries: Sequence[Query]) -> list[Query]:
    videos = [dataset.features(index).stored.video_id for index in range(len(queries))]
    folds = {video: number % FOLDS for number, video in enumerate(dict.fromkeys(videos))}
    return [replace(query, fold=folds[video]) for query, video in zip(queries, videos, strict=True)]


def word_vectors_fingerprint(settings: Settings, parent: Parent | None) -> str:
    """Tells word vectors apart by content, without downloading any."""
    if parent:
        return parent.fingerprint
    glove = settings.training.glove if settings.model.text_input == "words" else "none"
    return glove if glove == "none" or glove in PUBLIC_SETS else file_sha256(glove_file(glove))[:20]


def _prepared_words(
    context: Context, texts: Sequence[str], training_count: int, settings: Settings, parent: Parent | None
) -> Arrays:
    tokenizer, glove = settings.model.tokenizer, settings.training.glove

    def make() -> Arrays:
        words = sorted({word for text in set(texts[:training_count]) for word in tokenize(text, tokenizer)})
        words, count = parent.vocabulary(words) if parent else (words, len(words))
        arrays = {"training_words": np.array([count])}
        report = f"Prepared {counted(count, 'training word')}"
        if glove != "none" and not parent:
            words, vectors = word_table(glove_file(glove), words, COMMON_WORDS)
            arrays["vectors"] = np.pad(vectors, ((FIRST_WORD_ID, 0), (0, 0)))
            report += f", {vectors[:count].any(axis=1).sum():,} of them with a GloVe vector"
        context.progress.say(report + ".")
        ids = [np.asarray(query.word_ids) for query in WordEncoder(words, tokenizer).encode(texts)]
        return arrays | {"words": pack_words(words), "ids": np.concatenate(ids), "ends": np.cumsum(list(map(len, ids)))}

    inputs = fingerprint(texts, training_count, tokenizer, word_vectors_fingerprint(settings, parent))
    return _cached(context, f"words/{inputs}", make)


def _path(context: Context, item: str) -> Path:
    return context.workspace.prepared / f"{item}.h5"


def _cached(context: Context, item: str, make: Callable[[], Arrays]) -> Arrays:
    """An item's name ends in the fingerprint of its inputs, so a file that is there and whole is also fresh."""
    arrays = None
    with suppress(FileNotFoundError, DamagedFileError):
        arrays, _ = read_arrays(_path(context, item), FORMAT_VERSION)
    if arrays is None:
        arrays = make()
        write_arrays(_path(context, item), FORMAT_VERSION, arrays, {})
    if context.workspace.manifest.get("prepare", item) is None:
        context.workspace.manifest.record("prepare", item, "done", item.rpartition("/")[2])
    return arrays
