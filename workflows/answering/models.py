"""The zero-shot rule and trained runs, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from extractors.devices import resolve_device
from extractors.threads import serial_numpy, torch_threads
from grounding.models import windows
from grounding.moments import Answer
from grounding.samples import Sample
from grounding.timecodes import format_duration
from grounding.zero_shot import ZeroShot
from workflows.answering.calibration import constants_for
from workflows.answering.memory import in_halves
from workflows.answering.query_encoders import QueryEncoder, TextTowerEncoder, query_encoder
from workflows.features.store import FeatureKind
from workflows.runs.checkpoints import Run, RunMetadata
from workflows.workspace.context import Context

if TYPE_CHECKING:
    from grounding.models.base import Model

_FAR_LONGER = 2.0


class LoadedModel(ABC):
    name: str
    kind: FeatureKind
    encoder: QueryEncoder
    # Whether it squeezes a video of any length into the same number of clips.
    reads_whole_videos = False
    # Whether its moments end on the edges of rows, from where a shot boundary is worth looking for.
    ends_on_rows = True
    # Whether a row's length matters to it. The search index keeps only their directions.
    needs_raw_rows = False
    # Whether it follows a text tower's similarity row by row, so that a sparse pass tells where its answer lies.
    reads_partial_features = False
    # Whether its scores say how likely a moment is to show the query, by the zero-shot rule.
    judges_relevance = False

    @abstractmethod
    def answer(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        """Samples of one video should follow each other, and share their Timeline."""

    def direction(self, text_embedding: np.ndarray) -> np.ndarray | None:
        """Where it has learnt that a query points among the rows. None: where the text tower says."""
        return None

    def length_warning(self, duration_seconds: float) -> str | None:
        return None


class ZeroShotModel(LoadedModel):
    encoder: TextTowerEncoder
    reads_partial_features = judges_relevance = True

    def __init__(self, context: Context, kind: FeatureKind) -> None:
        self.encoder = TextTowerEncoder.of(context, kind, "Zero-shot")
        self.name, self.kind = zero_shot_name(kind), kind
        self._workspace = context.workspace

    @cached_property
    def rule(self) -> ZeroShot:
        return ZeroShot(self.encoder.bank, constants_for(self._workspace, self.kind))

    def answer(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        answers = []
        for _, group in groupby(samples, key=lambda sample: id(sample.timeline)):
            alike = list(group)
            vectors = np.array([sample.query.vector for sample in alike])
            with serial_numpy():
                answers += self.rule.answer(alike[0].timeline, vectors, top, [sample.query.text for sample in alike])
        return answers


class TrainedModel(LoadedModel):
    needs_raw_rows = True

    def __init__(self, metadata: RunMetadata, network: "Model", encoder: QueryEncoder) -> None:
        self.name, self.kind, self.encoder = metadata.name, metadata.features, encoder
        self.ends_on_rows = network.settings.reads_every_row
        self.reads_whole_videos = not network.settings.window_seconds and not self.ends_on_rows
        self.reads_partial_features = self.ends_on_rows and isinstance(encoder, TextTowerEncoder)
        self.judges_relevance = metadata.judges_relevance
        self._network, self._longest_seconds = network, metadata.longest_video_seconds

    @classmethod
    def load(cls, context: Context, run: Run) -> "TrainedModel":
        network, words = run.load()
        encoder = query_encoder(context, network.settings, run.metadata.features, words)
        return cls(run.metadata, network.to(resolve_device(context.compute.device)), encoder)

    def answer(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        return network_answers(self._network, samples, top)

    def direction(self, text_embedding: np.ndarray) -> np.ndarray | None:
        return self._network.direction(text_embedding)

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
