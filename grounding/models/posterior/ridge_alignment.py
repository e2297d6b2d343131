"""A map from a sentence into the features' space, fitted in closed form by ridge regression before the first step.

There is one map for each fold of the training videos, fitted on the other folds (cross-fitting). A training query goes
through the map that never saw its video, so the similarity curve is no better in training than on new videos.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.models.base import Sizes
from grounding.models.batches import Words, stack_vectors
from grounding.samples import FIRST_WORD_ID, FOLDS, Sample, Timeline

# A word is described by its vector and its similarity to each of the commonest training words.
_ANCHORS = 512
_KERNEL_SHARPNESS = 6.0
# A word that stands in this share of the queries counts half.
_COMMON_SHARE = 0.05
_RIDGE = 2.0
# A moment is told from the rest of its video, so most of the video's mean is taken off it.
_CENTRING = 0.7
# Directions whose variance exceeds this multiple of the mean variance are damped, or the topic would hide the details.
_DAMPED_FROM = 10.0
_MOST_ROWS_MEASURED = 4096


class RidgeAlignment(nn.Module):
    anchors: Tensor
    word_weights: Tensor
    word_centre: Tensor
    maps: Tensor

    def __init__(self, sizes: Sizes, reads_words: bool) -> None:
        super().__init__()
        # Padded where there are fewer words, so that the maps keep their shape when fine-tuning adds some.
        self.register_buffer("anchors", torch.zeros(_ANCHORS, dtype=torch.int64))
        self.register_buffer("word_weights", torch.ones(sizes.words))
        self.register_buffer("word_centre", torch.zeros(sizes.word_vector))
        width = _ANCHORS + sizes.word_vector if reads_words else sizes.sentence
        self.register_buffer("maps", torch.zeros(FOLDS, width + 1, sizes.feature))

    @torch.no_grad()
    def start_from(
        self, samples: Sequence[Sample], word_vectors: Tensor | None, scale: Callable[[Tensor], Tensor]
    ) -> None:
        """`scale` is what the model does to its clips. Without `word_vectors`, queries are read as one vector."""
        if word_vectors is not None:
            self._count_words(samples, word_vectors)
        _, width, feature = self.maps.shape
        # The last fold holds the queries without one, which every map learns from.
        grams, products = torch.zeros(FOLDS + 1, width, width), torch.zeros(FOLDS + 1, width, feature)
        measured = []
        for _, group in groupby(samples, key=lambda sample: (id(sample.timeline), sample.query.fold)):
            alike = list(group)
            rows = functional.normalize(scale(torch.tensor(alike[0].timeline.rows, dtype=torch.float32)), dim=1)
            targets = _moment_weights(alike[0].timeline, alike) @ rows - _CENTRING * rows.mean(dim=0)
            sentences, fold = self._sentences(alike, word_vectors), alike[0].query.fold
            # Each moment is weighted by the square root of its number of sentences.
            repeats = Counter(sample.truth for sample in alike)
            weighted = sentences.T * torch.tensor([repeats[sample.truth] ** -0.5 for sample in alike])
            grams[FOLDS if fold is None else fold].addmm_(weighted, sentences)
            products[FOLDS if fold is None else fold].addmm_(weighted, targets)
            measured.append(rows[torch.randperm(len(rows))[: -(-_MOST_ROWS_MEASURED * len(alike) // len(samples))]])

        gram, product, ridge = grams.sum(dim=0), products.sum(dim=0), _RIDGE * torch.eye(width)
        # One fold at a time, since MKL fails on a batch of large systems once torch's number of threads has been set.
        maps = torch.stack([torch.linalg.solve(gram - grams[k] + ridge, product - products[k]) for k in range(FOLDS)])
        rows = torch.cat(measured)
        rows -= rows.mean(dim=0)
        scatter = rows.T @ rows
        damping = torch.eye(feature) + scatter / (_DAMPED_FROM * scatter.diagonal().mean().clamp(min=1e-12))
        self.maps.copy_(torch.linalg.solve(damping, maps.flatten(0, 1), left=False).view_as(maps))

    def forward(self, samples: Sequence[Sample], word_vectors: Tensor | None, clips: Tensor) -> Tensor:
        """(batch, clips): each clip's cosine with its query."""
        by_fold = self._sentences(samples, word_vectors) @ self.maps
        by_fold = torch.cat([by_fold, by_fold.mean(dim=0, keepdim=True)])
        folds = [FOLDS if sample.query.fold is None else sample.query.fold for sample in samples]
        directions = functional.normalize(by_fold[folds, list(range(len(samples)))], dim=1)
        return (functional.normalize(clips, dim=-1) @ directions[..., None])[..., 0]

    def _count_words(self, samples: Sequence[Sample], word_vectors: Tensor) -> None:
        ids = [np.unique(sample.query.word_ids) for sample in samples if sample.query.word_ids is not None]
        counts = torch.from_numpy(np.bincount(np.concatenate(ids), minlength=len(self.word_weights)))
        self.word_weights.copy_(_COMMON_SHARE / (_COMMON_SHARE + counts / len(samples)))
        commonest = counts[FIRST_WORD_ID:].argsort(descending=True, stable=True)[:_ANCHORS]
        commonest = FIRST_WORD_ID + commonest[counts[FIRST_WORD_ID + commonest] > 0]
        self.anchors.copy_(functional.pad(commonest, (0, _ANCHORS - len(commonest))))
        self.word_centre.copy_(word_vectors[commonest].sum(dim=0) / max(len(commonest), 1))

    def _sentences(self, samples: Sequence[Sample], word_vectors: Tensor | None) -> Tensor:
        """(batch, width): unit vectors, and a 1 for the intercept."""
        if word_vectors is None:
            sentences = stack_vectors(samples, self.maps.device)
        else:
            words = Words.of(samples, self.maps.device)
            ids, places = words.ids.unique(return_inverse=True)
            own, anchors = (self._unit_vectors(word_vectors[each]) for each in (ids, self.anchors))
            # A word without a vector is similar only to itself.
            similarity = (_KERNEL_SHARPNESS * (own @ anchors.T - 1)).exp() * own.any(dim=1, keepdim=True)
            similarity = torch.where(ids[:, None] == self.anchors, 1.0, similarity) * (self.anchors > 0)
            described = torch.cat([own, functional.normalize(similarity, dim=1)], dim=1) * self.word_weights[ids, None]
            sentences = words.layout.mean(described[places])
        return functional.pad(functional.normalize(sentences, dim=1), (0, 1), value=1.0)

    def _unit_vectors(self, vectors: Tensor) -> Tensor:
        return functional.normalize(vectors - self.word_centre, dim=1) * vectors.any(dim=1, keepdim=True)


def _moment_weights(timeline: Timeline, samples: Sequence[Sample]) -> Tensor:
    """(samples, rows), which averages each sample's true rows by time; all rows where it has none."""
    starts, ends = timeline.spans_seconds.T
    weights = np.full((len(samples), len(starts)), 1e-9)
    for own, sample in zip(weights, samples, strict=True):
        for start, end in sample.truth:
            own += np.maximum(np.minimum(ends, end) - np.maximum(starts, start), 0)
    return torch.tensor(weights / weights.sum(axis=1, keepdims=True), dtype=torch.float32)
