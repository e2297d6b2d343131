"""A picture in place of a sentence. It goes through the backbone as a video's frame does."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from extractors.backbones import Backbone, load_backbone
from extractors.images import read_image
from grounding.image_search import find_image
from grounding.moments import Answer
from grounding.samples import Query, Sample
from workflows.answering.models import LoadedModel
from workflows.features.store import FeatureKind
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError


class ImageEncoder:
    """Its queries are the paths of image files."""

    def __init__(self, context: Context, kind: FeatureKind) -> None:
        if kind.recipe is None or kind.recipe.sampling.frames_per_window > 1:
            raise InputError(f"A picture can only be compared with features of single frames, and not with {kind}.")
        self._context, self._recipe = context, kind.recipe

    def encode(self, queries: Sequence[str]) -> list[Query]:
        frames = np.stack([read_image(path, self._recipe.resize) for path in queries])
        return [Query(vector=row) for row in self._backbone.encode(frames, np.arange(len(frames))[:, None])]

    def tokens(self, query: str) -> list[str]:
        return []

    def can_read(self, query: str) -> bool:
        return True

    def note(self, query: str) -> str | None:
        return None

    @cached_property
    def _backbone(self) -> Backbone:
        compute = self._context.compute
        weights = compute.weights_for(self._context.workspace, self._recipe)
        return load_backbone(self._recipe, weights=weights, device=compute.device)


class ImageModel(LoadedModel):
    def __init__(self, context: Context, kind: FeatureKind) -> None:
        self.encoder = ImageEncoder(context, kind)
        self.name, self.kind = f"likeness in {kind.recipe.backbone if kind.recipe else kind.name}", kind

    def answer(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        return [find_image(sample.timeline, np.asarray(sample.query.vector), top) for sample in samples]
