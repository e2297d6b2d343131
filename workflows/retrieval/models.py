"""The zero-shot rule and trained runs, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from extractors.devices import resolve_device
from extractors.threads import serial_numpy, torch_threads
from grounding.arrays import unit
from grounding.image_search import find_image
from grounding.models import windows
from grounding.moments import Answer
from grounding.occurrences import every_occurrence, fitting_moments
from grounding.samples import Query, Sample, Timeline
from grounding.timecodes import format_duration
from grounding.zero_shot import ZeroShot
from grounding.zero_shot.decision import RuleAnswer
from grounding.zero_shot.relevance import Relevance
from grounding.zero_shot.steps import Steps
from workflows.encoders.images import ImageEncoder
from workflows.encoders.queries import CodeEncoder, QueryEncoder, TextEmbedder, query_encoder
from workflows.features.store import FeatureKind
from workflows.retrieval.calibration import constants_for
from workflows.retrieval.memory import in_halves
from workflows.runs.checkpoints import RunMetadata, StoredRun
from workflows.workspace.context import Context

if TYPE_CHECKING:
    from grounding.models.base import Model

_FAR_LONGER = 2.0
# How many moments a model is asked for when only those that fit are kept.
_MOMENTS_TO_CHOOSE_FROM = 100


class LoadedModel(ABC):
    # Whether it squeezes a video of any length into the same number of clips.
    reads_whole_videos = False
    # Whether its moments end on the edges of rows, from where a shot boundary is worth looking for.
    ends_on_rows = True
    # Whether a row's length matters to it. The search index keeps only their directions.
    needs_raw_rows = False
    # Whether it follows a text encoder's similarity row by row, so that a coarse pass tells where its answer lies.
    reads_partial_features = False
    # Whether its queries are pictures, which are compared with the rows by their cosine.
    compares_pictures = False
    # Whether its scores say how likely a moment is to show the query.
    judges_relevance = True

    def __init__(self, context: Context, name: str, kind: FeatureKind, encoder: QueryEncoder) -> None:
        self._context, self.name, self.kind, self.encoder = context, name, kind, encoder
        # Whether the text encoder's similarity tells which parts of a library it should read.
        self.follows_index = kind.has_text_encoder

    @abstractmethod
    def answer(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        """Samples of one video should follow each other, and share their Timeline."""

    def find(self, samples: Sequence[Sample], top: int, every: bool, searched_seconds: float) -> list[Answer]:
        """The best moments, or `every` occurrence. Whether they fit allows for all the footage that is searched."""
        count = self._moments_for_every_occurrence(samples) if every else top
        answers = []
        for sample, answer in zip(samples, self.answer(samples, count), strict=True):
            seconds = max(searched_seconds, sample.timeline.duration_seconds)
            if every:
                answer = replace(answer, moments=every_occurrence(sample.timeline, answer, seconds))
            elif isinstance(answer, RuleAnswer) and searched_seconds:
                answer = replace(answer, moments=answer.relevance.moments(answer.moments, seconds))
            answers.append(answer)
        return answers

    def _moments_for_every_occurrence(self, samples: Sequence[Sample]) -> int:
        if self.judges_relevance and not isinstance(self.encoder, CodeEncoder):
            return 1
        # Two occurrences have a row between them, so no video has more than this.
        return max([_MOMENTS_TO_CHOOSE_FROM, *(len(sample.timeline.rows) // 2 + 1 for sample in samples)])

    @cached_property
    def zero_shot(self) -> "ZeroShotModel":
        """For the same features. The search index and the coarse pass go by its similarity."""
        return self if isinstance(self, ZeroShotModel) else ZeroShotModel(self._context, self.kind)

    @abstractmethod
    def direction(self, text: str, query: Query) -> np.ndarray:
        """What unit rows are multiplied with, for a cheap estimate of where its answer lies."""

    def with_relevance(self, answer: Answer, timeline: Timeline, direction: np.ndarray) -> Answer:
        """With scores that can rank videos. Where the model has none, the text encoder gives them, but no verdict."""
        if self.judges_relevance:
            return answer
        steps = Steps.of(timeline, rule := self.zero_shot.rule)
        relevance = Relevance.of(
            steps, steps.curves(direction), rule.background_similarity(direction), rule.constants.relevance
        )
        return replace(answer, moments=tuple(replace(each, fits=None) for each in relevance.moments(answer.moments, 0)))

    def length_warning(self, duration_seconds: float) -> str | None:
        return None


class ZeroShotModel(LoadedModel):
    encoder: TextEmbedder
    reads_partial_features = True

    def __init__(self, context: Context, kind: FeatureKind) -> None:
        super().__init__(context, zero_shot_name(kind), kind, TextEmbedder.of(context, kind, "Zero-shot"))

    @cached_property
    def rule(self) -> ZeroShot:
        return ZeroShot(self.encoder.background, constants_for(self._context.workspace, self.kind))

    def answer(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        answers = []
        for _, group in groupby(samples, key=lambda sample: id(sample.timeline)):
            alike = list(group)
            vectors = np.array([sample.query.vector for sample in alike])
            with serial_numpy():
                answers += self.rule.answer(alike[0].timeline, vectors, top, [sample.query.text for sample in alike])
        return answers

    def direction(self, text: str, query: Query) -> np.ndarray:
        return self.rule.direction(np.asarray(query.vector))

    def similarities(self, rows: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """(..., T) for (T, D) rows and (..., D) directions."""
        offsets, spreads = self.rule.offsets_and_spreads(unit_rows := unit(rows))
        return (directions @ unit_rows.T - offsets) / spreads


class ImageModel(LoadedModel):
    compares_pictures = True

    def __init__(self, context: Context, kind: FeatureKind) -> None:
        name = f"likeness in {kind.recipe.backbone if kind.recipe else kind.name}"
        super().__init__(context, name, kind, ImageEncoder(context, kind))

    def answer(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        return [find_image(sample.timeline, np.asarray(sample.query.vector), top) for sample in samples]

    def find(self, samples: Sequence[Sample], top: int, every: bool, searched_seconds: float) -> list[Answer]:
        answers = self.answer(samples, max(top, _MOMENTS_TO_CHOOSE_FROM) if every else top)
        return [*map(fitting_moments, answers)] if every else answers

    def direction(self, text: str, query: Query) -> np.ndarray:
        return unit(np.asarray(query.vector))


class TrainedModel(LoadedModel):
    needs_raw_rows = True

    def __init__(self, context: Context, metadata: RunMetadata, network: "Model", encoder: QueryEncoder) -> None:
        super().__init__(context, metadata.name, metadata.features, encoder)
        self.ends_on_rows, self.judges_relevance = network.settings.reads_every_row, metadata.judges_relevance
        self.reads_whole_videos = not network.settings.window_seconds and not self.ends_on_rows
        self.reads_partial_features = self.ends_on_rows and isinstance(encoder, TextEmbedder)
        self.follows_index &= not metadata.codes
        self._network, self._longest_seconds = network, metadata.longest_video_seconds

    @classmethod
    def load(cls, context: Context, run: StoredRun) -> "TrainedModel":
        network, words = run.load()
        encoder = query_encoder(context, network.settings, run.metadata.features, words)
        return cls(context, run.metadata, network.to(resolve_device(context.compute.device)), encoder)

    def answer(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        return network_answers(self._network, samples, top)

    def direction(self, text: str, query: Query) -> np.ndarray:
        query = query if isinstance(self.encoder, TextEmbedder) else self.zero_shot.encoder.encode([text])[0]
        learnt = self._network.direction(np.asarray(query.vector))
        return self.zero_shot.direction(text, query) if learnt is None else learnt

    def length_warning(self, duration_seconds: float) -> str | None:
        if not self.reads_whole_videos or duration_seconds < _FAR_LONGER * self._longest_seconds:
            return None
        return (
            f"{self.name} reads a video whole, in {self._network.settings.clips} clips, and was trained on videos of up"
            f" to {format_duration(self._longest_seconds)}. At {format_duration(duration_seconds)}, expect coarse"
            " answers."
        )


def zero_shot_name(kind: FeatureKind) -> str:
    return f"zero-shot {kind.recipe.backbone if kind.recipe else kind.name}"


def network_answers(network: "Model", samples: Sequence[Sample], top: int) -> list[Answer]:
    import torch

    with torch.inference_mode(), torch_threads(network.settings.is_narrow):
        parts = in_halves(lambda part: windows.answer(network.eval(), part, top), samples)
    return [answer for part in parts for answer in part]
