"""Moments from frame-text similarity alone, with no training. Needs only numpy."""

from grounding.zero_shot.localizer import ZeroShot
from grounding.zero_shot.sentences import bank_sentences, combine, prompts
from grounding.zero_shot.similarity import unit

__all__ = ["ZeroShot", "bank_sentences", "combine", "prompts", "unit"]
