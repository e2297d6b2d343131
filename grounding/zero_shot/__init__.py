"""Moments from frame-text similarity alone, with no training. Needs only numpy."""

from grounding.zero_shot.localizer import ZeroShot
from grounding.zero_shot.similarity import background_sentences

__all__ = ["ZeroShot", "background_sentences"]
