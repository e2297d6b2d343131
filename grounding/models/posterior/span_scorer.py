"""Evidence for each candidate from a few plain measures of it, which are the same for any backbone and any words."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.models.base import ModelSettings
from grounding.models.msat.candidates import candidate_grid
from grounding.models.posterior.cues import clip_changes
from grounding.samples import Sample

_MEASURES = 22
_HIDDEN_WIDTH = 16
# Adam moves a weight by about the learning rate in a step, and logits must grow to several units in a short run.
_GAIN = 3.0


class SpanScorer(nn.Module):
    """Starts at 0 for every candidate."""

    spans: Tensor

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.pooled_at_boundaries = settings.pooling == "msat"
        self.register_buffer("spans", candidate_grid(settings.clips).nonzero(), persistent=False)
        self.hidden = nn.Linear(_MEASURES, _HIDDEN_WIDTH)
        self.direct, self.output = nn.Linear(_MEASURES, 1, bias=False), nn.Linear(_HIDDEN_WIDTH, 1, bias=False)
        nn.init.zeros_(self.direct.weight)
        nn.init.zeros_(self.output.weight)

    def forward(self, samples: Sequence[Sample], clips: Tensor, cosines: Tensor) -> Tensor:
        """(batch, candidates) logits, given the (batch, clips) cosines between the queries and the clips."""
        (starts, ends), unit_clips = self.spans.T, functional.normalize(clips, dim=-1)
        if self.pooled_at_boundaries:
            cosines, unit_clips = ((values[:, 1:] + values[:, :-1]) / 2 for values in (cosines, unit_clips))
        durations_seconds = cosines.new_tensor([sample.timeline.duration_seconds for sample in samples])
        measures = [
            *_of_geometry(starts, ends, cosines.shape[1], durations_seconds),
            *_of_curve(starts, ends, cosines),
            *_of_pictures(starts, ends, unit_clips),
        ]
        stacked = torch.stack(torch.broadcast_tensors(*measures), dim=1).mT
        # A measure of the whole video can't move a softmax alone, and Adam would train its weight on rounding noise.
        varies = stacked.new_tensor([measure.shape[-1] > 1 for measure in measures])
        direct = functional.linear(stacked, self.direct.weight * varies)
        return _GAIN * (direct + self.output(self.hidden(stacked).relu()))[..., 0]


def _of_geometry(starts: Tensor, ends: Tensor, clips: int, durations_seconds: Tensor) -> list[Tensor]:
    shares, place = (ends - starts) / clips, (starts + ends) / clips - 1
    log_seconds = (shares * durations_seconds[:, None] / 10).clamp(0.05, 30).log()
    log_duration = (durations_seconds[:, None] / 60).clamp(0.1, 5).log()
    edges = (starts == 0).float(), (ends == clips).float()
    return [log_seconds, log_seconds**2 / 4, log_duration, shares.log() + 1.5, place, 2 * place.abs() - 1, *edges]


def _of_curve(starts: Tensor, ends: Tensor, cosines: Tensor) -> list[Tensor]:
    centred = 10 * (cosines - cosines.mean(dim=1, keepdim=True))
    scores = centred / (centred.square().mean(dim=1, keepdim=True) + 0.01).sqrt()
    mean = _means(scores, starts, ends)
    highest, lowest = (sign * _soft_maxima(sign * scores, starts, ends) for sign in (1, -1))
    rises = functional.pad(scores.diff(dim=1), (1, 1))
    total = mean * (ends - starts).sqrt() / 2
    return [_means(centred, starts, ends), mean, total, highest, lowest, rises[:, starts], -rises[:, ends]]


def _of_pictures(starts: Tensor, ends: Tensor, unit_clips: Tensor) -> list[Tensor]:
    """A moment tends to begin and end where the picture changes, and to be alike within."""
    changes = clip_changes(unit_clips)[:, 1:-1]
    usual = changes.mean(dim=1, keepdim=True)
    # A cut inside a clip shows only between the clips on either side of it.
    skips = functional.pad(1 - (unit_clips[:, 2:] * unit_clips[:, :-2]).sum(dim=-1) - usual, (1, 1))
    changes = functional.pad(changes - usual, (1, 1))
    within = _soft_maxima(4 * changes, starts + 1, torch.maximum(ends, starts + 2)) * (ends - starts > 1)
    sums = functional.pad((unit_clips @ unit_clips.mT).cumsum(dim=1).cumsum(dim=2), (1, 0, 1, 0))
    coherence = (sums[:, ends, ends] - 2 * sums[:, starts, ends] + sums[:, starts, starts]) / (ends - starts) ** 2
    at_ends = [4 * changes[:, starts], 4 * changes[:, ends], 3 * skips[:, starts], 3 * skips[:, ends - 1]]
    return [*at_ends, within, 4 * coherence - 3, 5 * usual - 1]


def _means(values: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    sums = functional.pad(values.cumsum(dim=1), (1, 0))
    return (sums[:, ends] - sums[:, starts]) / (ends - starts)


def _soft_maxima(values: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    # Within these bounds, float32 sums of the exponentials still show the smallest beside the largest.
    return _means((1.5 * values.clamp(-3, 3)).exp(), starts, ends).clamp(min=1e-2).log() / 1.5
