"""A picture in place of a sentence. It goes through the backbone as a video's frame does."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from extractors.backbones import Backbone, load_backbone
from extractors.images import read_image
from grounding.samples import Query
from workflows.encoders.queries import QueryEncoder
from workflows.features.store import FeatureKind
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError


class ImageEncoder(QueryEncoder):
    """Its queries are the paths of image files."""

    def __init__(self, context: Context, kind: FeatureKind) -> None:
        if kind.recipe is None or kind.recipe.sampling.frames_per_window > 1:
            raise InputError(f"A picture can only be compared with features of single frames, and not with {kind}.")
        self._context, self._recipe = context, kind.recipe

    def encode(self, queries: Sequence[str]) -> list[Query]:
        frames = np.stack([read_image(path, self._recipe.resize) for path in queries])
        return [Query(vector=row) for row in self._backbone.encode(frames, np.arange(len(frames))[:, None])]

    @cached_property
    def _backbone(self) -> Backbone:
        compute = self._context.compute
        weights = compute.weights_for(self._context.workspace, self._recipe)
        return load_backbone(self._recipe, weights=weights, device=compute.device)
