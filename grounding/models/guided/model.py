"""The guided model: the zero-shot posterior, on a curve in the user's wording, with learnt corrections."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from grounding.errors import GroundingError
from grounding.models.base import LossTerm, Model, ModelSettings, Priors, Sizes, TextInput
from grounding.models.guided.head import TOPICS, Head
from grounding.models.guided.wording import OWN_SENTENCES, Wording, fit_mapping, own_directions, read_labels
from grounding.models.stored_constants import StoresConstants
from grounding.moments import Answer, iou
from grounding.samples import Sample
from grounding.zero_shot.decision import decide
from grounding.zero_shot.posterior import Posterior
from grounding.zero_shot.similarity import Similarity
from grounding.zero_shot.steps import Steps

# The loss rewards probability on a span by this power of its IoU, so labels need not be exact.
_IOU_POWER = 2.0
_LEAST_IOU = 0.02


class GuidedSettings(ModelSettings):
    pooling: Literal["none"] = Field(default="none", description="The model reads every row, at any length.")
    width: int = Field(default=32, ge=1, description="Channels of the convolutions that find starts and ends.")
    dropout: float = Field(default=0.1, ge=0, lt=1, description="Dropout after each convolution.")
    learn_wording: bool = Field(default=True, description="Fit what the training queries mean in this footage.")

    @property
    def text_input(self) -> TextInput:
        return "text_encoder"


class Guided(Model, StoresConstants):
    Settings = GuidedSettings
    settings: GuidedSettings

    bank_vectors: Tensor
    mapping: Tensor
    own_directions: Tensor
    own_count: Tensor
    curve_shift: Tensor
    topic_axes: Tensor

    def __init__(self, settings: GuidedSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        if sizes.sentence != sizes.feature or not sizes.bank:
            raise GroundingError("The guided model needs features that have a text encoder, such as siglip2's.")
        width = sizes.feature
        self.register_buffer("bank_vectors", torch.zeros(sizes.bank, width))
        self.register_buffer("mapping", torch.eye(width + 1, width))
        self.register_buffer("own_directions", torch.zeros(OWN_SENTENCES, width))
        self.register_buffer("own_count", torch.tensor(0))
        self.register_buffer("curve_shift", torch.tensor(0.0))
        # As in `mapping`, the last row is added.
        self.register_buffer("topic_axes", torch.zeros(width + 1, TOPICS))
        self.head = Head(settings.width, settings.dropout)

    def start_from(self, priors: Priors) -> None:
        if priors.bank_vectors is None:
            raise GroundingError("The guided model needs the text encoder's vectors of the background sentences.")
        self.constants = priors.constants
        self.bank_vectors.copy_(torch.tensor(priors.bank_vectors))
        labels = read_labels(priors.samples, Similarity(priors.bank_vectors, self.constants))
        if labels is None or not self.settings.learn_wording:
            return
        mapping, shift = fit_mapping(labels, priors.bank_vectors, self.constants)
        own = own_directions(labels.directions)
        self.mapping.copy_(torch.tensor(mapping))
        self.curve_shift.fill_(shift)
        self.own_directions[: len(own)] = torch.tensor(own)
        self.own_count.fill_(len(own))
        axes = _main_axes(labels.directions)
        self.topic_axes[:, : axes.shape[1]] = torch.tensor(axes)

    def losses(self, samples: Sequence[Sample]) -> dict[str, LossTerm]:
        # The wording was fitted to these labels, so its curves would be better here than on new videos.
        similarity = Similarity(_array(self.bank_vectors), self.constants)
        # Every parameter gets a gradient, also from a batch without a moment, or devices would wait for each other.
        total = torch.stack([parameter.sum() for parameter in self.parameters()]).sum() * 0
        labelled = [sample for sample in samples if sample.truth or sample.wrong]
        for sample in labelled:
            steps = Steps.of(sample.timeline, similarity)
            posterior = Posterior(steps, self.constants)
            direction, text = similarity.direction(_vector(sample)), sample.query.text
            logits = self.head(posterior, steps.curves(direction), text, self._topics(direction))
            starts, ends = steps.spans_seconds.T
            spans = np.stack([starts[posterior.spans.first], ends[posterior.spans.last - 1]], axis=1)
            overlaps = iou(spans[:, None], sample.truth or sample.wrong).max(axis=1)
            # Where all that is known is a wrong hit, any span that lies apart from it is right.
            overlaps = (overlaps if sample.truth else 1 - overlaps) + 1e-6
            rewards = _IOU_POWER * np.log(np.maximum(overlaps / overlaps.max(), _LEAST_IOU), dtype=np.float32)
            total = total - (logits.log_softmax(0) + torch.as_tensor(rewards, device=logits.device)).logsumexp(0)
        return {"span": LossTerm(total, float(len(labelled)))}

    def predict(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        plain, wording = Similarity(_array(self.bank_vectors), self.constants), self._wording()
        answers: list[Answer] = []
        for _, group in groupby(list(samples), key=lambda sample: id(sample.timeline)):
            on_one_video = list(group)
            steps = Steps.of(on_one_video[0].timeline, wording)
            posterior = Posterior(steps, self.constants)
            for sample in on_one_video:
                direction, text = plain.direction(_vector(sample)), sample.query.text
                mapped = wording.mapped(direction)
                curve = steps.curves(mapped) + float(self.curve_shift)
                logits = _array(self.head(posterior, curve, text, self._topics(direction))).astype(np.float64)
                answers.append(decide(posterior, logits, curve, wording.background_similarity(mapped), top))
        return answers

    def direction(self, text_embedding: np.ndarray) -> np.ndarray:
        return self._wording().direction(text_embedding)

    def _wording(self) -> Wording:
        own = _array(self.own_directions)[: int(self.own_count)]
        return Wording(_array(self.bank_vectors), self.constants, _array(self.mapping), own)

    def _topics(self, direction: np.ndarray) -> np.ndarray:
        axes = _array(self.topic_axes)
        return np.clip(direction @ axes[:-1] + axes[-1], -3, 3)


def _main_axes(directions: np.ndarray) -> np.ndarray:
    """The (D + 1, at most TOPICS) map from a direction to its principal components, in standard deviations."""
    centre = directions.mean(axis=0)
    centred = directions - centre
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    scaled = (axes / np.sqrt(np.maximum(variances, 0) + 1e-3))[:, ::-1][:, :TOPICS]
    return np.vstack([scaled, -centre @ scaled])


def _vector(sample: Sample) -> np.ndarray:
    if sample.query.vector is None:
        raise GroundingError("The guided model reads a query as its text encoder's vector, and got none.")
    return sample.query.vector


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
