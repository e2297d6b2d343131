"""What is learnt by gradient: a correction to each span's zero-shot logit, which is zero before the first step."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from grounding.zero_shot.posterior import Posterior

TOPICS = 16
"""The main ways in which the training queries differ. A moment's length and place may depend on them."""

_LAGS = (1, 2, 4)
_STEP_FEATURES = 5 + len(_LAGS)
# Bumps over a length's logarithm, from 1 s to 10 minutes, and over a place's share of the video.
_LENGTH_BUMPS = 20
_LONGEST_SECONDS = 600.0
_PLACE_BUMPS = 5
# The weights by topic overfit most easily, so they learn more slowly.
_SLOW = 0.1
_LENGTH_PACE = 4.0


class Head(nn.Module):
    """Small convolutions find starts and ends in the curve and the picture's change; tables hold lengths and places."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.reader = nn.Sequential(
            nn.Conv1d(_STEP_FEATURES, width, 3, padding=1),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Conv1d(width, width, 5, padding=2),
            nn.GELU(),
            nn.Dropout(dropout),
        )
        self.stages = nn.Conv1d(width, 3, 1, bias=False)
        nn.init.zeros_(self.stages.weight)
        self.habits = nn.Parameter(torch.zeros(_LENGTH_BUMPS + 2 * _PLACE_BUMPS))
        self.habits_by_topic = nn.Parameter(torch.zeros(TOPICS, len(self.habits)))
        self.scene_odds = nn.Parameter(torch.zeros(()))
        self.trust = nn.Parameter(torch.zeros(2))

    def forward(self, posterior: Posterior, curve: np.ndarray, text: str, topics: np.ndarray) -> Tensor:
        """The logits of `posterior.spans`."""
        spans, device = posterior.spans, self.habits.device

        def tensor(values: np.ndarray) -> Tensor:
            return torch.as_tensor(values.astype(np.float32), device=device)

        as_scene, as_stretch = posterior.explanations(curve, text)
        scene_trust, stretch_trust = 1 + 0.5 * self.trust.tanh()
        scenes = scene_trust * tensor(as_scene) + _LENGTH_PACE * self.scene_odds
        stretches = stretch_trust * tensor(as_stretch)
        logits = torch.cat([torch.logaddexp(scenes, stretches[: spans.dense]), stretches[spans.dense :]])

        start, middle, end = self.stages(self.reader(tensor(_step_features(posterior, curve)))).float()
        habits = self.habits + _SLOW * (tensor(topics) @ self.habits_by_topic).float()
        by_length, by_start, by_end = habits.split([_LENGTH_BUMPS, _PLACE_BUMPS, _PLACE_BUMPS])
        counts = np.arange(1, len(curve) + 1)
        lengths = tensor(_bumps(np.log(counts * posterior.stride_seconds) / math.log(_LONGEST_SECONDS), _LENGTH_BUMPS))
        places = tensor(_bumps((counts - 0.5) / len(curve), _PLACE_BUMPS))

        first, last = torch.as_tensor(spans.first, device=device), torch.as_tensor(spans.last, device=device)
        middles = nn.functional.pad(middle.cumsum(0), (1, 0))
        return (
            logits
            + (start + (places * by_start).sum(1))[first]
            + (end + (places * by_end).sum(1))[last - 1]
            + (middles[last] - middles[first]) / (last - first)
            + _LENGTH_PACE * (lengths * by_length).sum(1)[last - first - 1]
        )


def _step_features(posterior: Posterior, curve: np.ndarray) -> np.ndarray:
    scenes = posterior.scenes
    lags = np.minimum(_LAGS, scenes.likeness.shape[1] - 1)
    below_peak = curve - curve.max()
    features = [np.maximum(below_peak, -4) / 2 + 1, np.exp(below_peak), scenes.boundaries[:-1], scenes.boundaries[1:]]
    return np.stack([*features, scenes.variety, *scenes.likeness[:, lags].T])


def _bumps(values: np.ndarray, count: int) -> np.ndarray:
    """(n, count) Gaussian bumps that cover 0 to 1 evenly."""
    return np.exp(-((np.clip(values, 0, 1)[:, None] * (count - 1) - np.arange(count)) ** 2))
