"""Made-up towers: a picture and a sentence share a concept's vector, and each kind has an offset of its own."""

import numpy as np

from grounding.arrays import unit
from grounding.moments import iou
from grounding.samples import Timeline


class Towers:
    """`alignment` scales every cosine between a picture and a sentence."""

    def __init__(self, width=128, alignment=0.35, seed=0):
        self.rng = np.random.default_rng(seed)
        self.width, self.alignment = width, alignment
        self._picture, self._sentence = self.concepts(2)
        self.bank = self.sentences(self.concepts(100))

    def concepts(self, count):
        return unit(self.rng.normal(size=(count, self.width)))

    def sentences(self, concepts):
        """Only a part of a sentence is about its concept."""
        about = self.alignment * concepts + 0.1 * self.concepts(len(concepts))
        return unit(self._sentence + about)

    def video(self, concepts, seconds, stride=1.0, flicker=0.3):
        """One scene for each concept, of the given lengths."""
        times = np.arange(stride / 2, sum(seconds), stride)
        shown = np.asarray(concepts)[np.searchsorted(np.cumsum(seconds), times)]
        rows = 1.2 * self._picture + shown + flicker * self.concepts(len(times))
        return Timeline.evenly(7 * rows, float(sum(seconds)))


def span(moment):
    return moment.start_seconds, moment.end_seconds


def overlap(answer, truth):
    return float(iou(span(answer.moments[0]), truth))
