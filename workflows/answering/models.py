"""Who answers a query: the zero-shot rule or a trained run, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from extractors.backbones import has_text_tower, resolve_recipe
from extractors.devices import resolve_device
from grounding import windows
from grounding.clock import format_duration
from grounding.moments import Answer
from grounding.samples import Sample
from grounding.zero_shot import ZeroShot
from workflows.answering.memory import in_halves
from workflows.answering.query_encoders import QueryEncoder, SentenceModelEncoder, TextTowerEncoder, WordEncoder
from workflows.answering.threads import serial_numpy
from workflows.features.extraction.request import ZERO_SHOT_BACKBONE, last_recipe
from workflows.features.store import FeatureKind
from workflows.runs.checkpoints import Run, find_run, list_runs
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError

if TYPE_CHECKING:
    from grounding.models.base import Model, ModelSettings

_FAR_LONGER = 2.0


class Answerer(ABC):
    name: str
    kind: FeatureKind
    # Whether it squeezes a video of any length into the same number of clips.
    reads_whole_videos = False
    # Whether its moments end on the edges of rows, from where a cut is worth looking for.
    ends_on_rows = True

    @property
    @abstractmethod
    def encoder(self) -> QueryEncoder: ...

    @abstractmethod
    def answer(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        """Samples of one video should follow each other, and share their Timeline."""

    def caveat(self, duration_seconds: float) -> str | None:
        """What a person should know about answers in a video of this length."""
        return None


class ZeroShotAnswerer(Answerer):
    def __init__(self, context: Context, kind: FeatureKind) -> None:
        self._vectors = tower_vectors(context, kind, "Zero-shot")
        self.name = f"zero-shot {kind.recipe.backbone if kind.recipe else ''}"
        self.kind = kind

    @property
    def encoder(self) -> TextTowerEncoder:
        return self._vectors

    @cached_property
    def rule(self) -> ZeroShot:
        return ZeroShot(self._vectors.bank)

    def answer(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        answers = []
        for _, group in groupby(samples, key=lambda sample: id(sample.timeline)):
            alike = list(group)
            answers += self.rule.answer(alike[0].timeline, np.array([sample.query.vector for sample in alike]), top)
        return answers


class RunAnswerer(Answerer):
    def __init__(self, context: Context, run: Run) -> None:
        self.name, self.kind, self.run = run.metadata.name, run.metadata.features, run
        self.ends_on_rows = run.metadata.settings["pooling"] == "none"
        self.reads_whole_videos = not run.metadata.settings["window_seconds"] and not self.ends_on_rows
        self._context = context

    @cached_property
    def encoder(self) -> QueryEncoder:
        model, words = self._loaded
        return query_encoder(self._context, model.settings, self.kind, words)

    def answer(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        return model_answers(self._loaded[0], samples, top)

    def caveat(self, duration_seconds: float) -> str | None:
        settings, longest = self.run.metadata.settings, self.run.metadata.longest_video_seconds
        if not self.reads_whole_videos or duration_seconds < _FAR_LONGER * longest:
            return None
        return (
            f"{self.name} reads a video whole, in {settings['clips']} clips, and was trained on videos of up to"
            f" {format_duration(longest)}. At {format_duration(duration_seconds)}, expect coarse answers."
        )

    @cached_property
    def _loaded(self) -> tuple["Model", list[str]]:
        model, words = self.run.load()
        return model.to(resolve_device(self._context.compute.device)), words


def model_answers(model: "Model", samples: Sequence[Sample], top: int) -> list[Answer]:
    import torch

    with torch.inference_mode(), serial_numpy():
        parts = in_halves(lambda part: windows.answer(model.eval(), part, top), samples)
    return [answer for part in parts for answer in part]


def can_zero_shot(kind: FeatureKind) -> bool:
    return kind.recipe is not None and has_text_tower(kind.recipe)


def tower_vectors(context: Context, kind: FeatureKind, who: str) -> TextTowerEncoder:
    if kind.recipe is None or not can_zero_shot(kind):
        advice = "import them with --recipe, if they are exactly a backbone's" if kind.recipe is None else None
        raise InputError(
            f"{who} needs features with a text tower, and those of {kind} have none.\n"
            f"Use `pipeline extract --backbone {ZERO_SHOT_BACKBONE}`{f', or {advice}' if advice else ''}."
        )
    weights = context.compute.weights_for(context.workspace, kind.recipe)
    return TextTowerEncoder(kind.recipe, weights, context.compute.device, context.progress)


def query_encoder(context: Context, settings: "ModelSettings", kind: FeatureKind, words: Sequence[str]) -> QueryEncoder:
    if settings.text_input == "words":
        return WordEncoder(words, settings.tokenizer)
    if settings.text_input == "text_tower":
        return tower_vectors(context, kind, "This model")
    return SentenceModelEncoder(context.progress)


def zero_shot_kind(context: Context) -> FeatureKind:
    """The last extract's recipe if it has a text tower, and else SigLIP 2's."""
    last = last_recipe(context.workspace)
    return FeatureKind.of(last if last and has_text_tower(last) else resolve_recipe(ZERO_SHOT_BACKBONE))


def choose_run(context: Context, name: str | None, zero_shot: bool, can_read: Callable[[Run], bool]) -> Run | None:
    """The run that was named; or else the newest finished one that can read the video and didn't lose to zero-shot.

    None stands for zero-shot.
    """
    if name and zero_shot:
        raise InputError("Choose either --run or --zero-shot.")
    if name:
        run = find_run(context.workspace, name)
        if run.metadata.finished_at is None:
            context.progress.say(f"{run.metadata.name} has not finished training. This is its best checkpoint so far.")
        return run
    runs, damaged = ([], {}) if zero_shot else list_runs(context.workspace)
    for error in damaged.values():
        context.progress.say(f"Warning: {error} The `pipeline train` command that made it mends it.")
    finished = [run for run in runs if run.metadata.finished_at]
    chosen = next((run for run in finished if not run.metadata.lost_to_zero_shot and can_read(run)), None)
    if finished and chosen is not finished[0] and finished[0].metadata.lost_to_zero_shot:
        newest = finished[0].metadata.name
        context.progress.say(f"The run {newest} lost to zero-shot on validation. To use it anyway: --run {newest}")
    return chosen
