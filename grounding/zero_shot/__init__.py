"""Moments from frame-text similarity alone, with no training. Needs only numpy."""

from grounding.zero_shot.localizer import ZeroShot
from grounding.zero_shot.similarity import bank_sentences, unit

__all__ = ["ZeroShot", "bank_sentences", "unit"]
