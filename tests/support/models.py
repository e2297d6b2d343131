"""Tiny models and made-up samples for them."""

import numpy as np
import torch

from grounding.models import build_model, model_class
from grounding.models.base import Priors, Sizes
from grounding.models.pooling import pool
from grounding.samples import FIRST_WORD_ID, Query, Sample, Timeline

SIZES = Sizes(feature=12, words=30, training_words=20, word_vector=6, sentence=10)
_TINY = {
    "msat": {"clips": 8, "layers": 2, "width": 16, "heads": 2, "dropout": 0.0},
    "ablr": {"clips": 8, "width": 16, "dropout": 0.0},
}


def make_samples(lengths=(3, 1, 7, 4), seed=0, sizes=SIZES):
    """Unpooled samples of random features, with one query of each length and one true moment."""
    rng = np.random.default_rng(seed)
    samples = []
    for length in lengths:
        duration = float(rng.uniform(20, 60))
        timeline = Timeline.evenly(rng.normal(size=(int(duration), sizes.feature)).astype(np.float32), duration)
        ids = rng.integers(FIRST_WORD_ID, FIRST_WORD_ID + sizes.training_words, size=length)
        start = float(rng.uniform(0, 0.55)) * duration
        truth = ((start, start + float(rng.uniform(0.25, 0.45)) * duration),)
        samples.append(Sample(timeline, Query(ids, rng.normal(size=sizes.sentence).astype(np.float32)), truth))
    return samples


def make_model(name, sizes=SIZES, seed=0, **changes):
    torch.manual_seed(seed)
    model = build_model(name, model_class(name).Settings(**(_TINY[name] | changes)), sizes)
    vectors = np.random.default_rng(seed).normal(size=(sizes.words, sizes.word_vector)).astype(np.float32)
    vectors[:FIRST_WORD_ID] = 0
    model.start_from(Priors(make_samples(sizes=sizes), vectors if sizes.word_vector else None))
    return model


def pooled(model, samples):
    settings = model.settings
    return [Sample(pool(each.timeline, settings.pooling, settings.clips), each.query, each.truth) for each in samples]


def total_loss(terms):
    return sum(term.weight * term.total / max(float(term.count), 1.0) for term in terms.values())
