"""Fits the zero-shot rule's weights to labelled videos, for any backbone."""

from grounding.calibration.cross_validation import FOLDS, Figures, cross_validate
from grounding.calibration.examples import LabelledVideo, absent_sentences

__all__ = ["FOLDS", "Figures", "LabelledVideo", "absent_sentences", "cross_validate"]
