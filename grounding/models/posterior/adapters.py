"""What differs between MSAT and ABLR under the span posterior: how each reads the cues, and votes for candidates."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.models.ablr.model import ABLR, Attended
from grounding.models.ablr.parts import Encoder
from grounding.models.base import LossTerm
from grounding.models.msat.candidates import candidate_grid
from grounding.models.msat.model import MSAT
from grounding.models.posterior.cues import CUES
from grounding.moments import Answer
from grounding.samples import Sample


class MSATAdapter(nn.Module):
    """The votes are the match logits. The posterior's loss replaces the match and boundary losses."""

    def __init__(self, network: MSAT) -> None:
        super().__init__()
        embeddings = network.embeddings
        embeddings.video_projection = _AddCues(embeddings.video_projection, network.settings.width)
        nn.init.zeros_(network.moment_head.last_layer.weight)

    def losses(self, network: MSAT, samples: Sequence[Sample], clips: Tensor) -> tuple[dict[str, LossTerm], Tensor]:
        outputs = network(samples, clips)
        return network.auxiliary_losses(samples, outputs), outputs.match_logits.view(len(samples), -1)

    def answers(self, network: MSAT, samples: Sequence[Sample], clips: Tensor) -> tuple[list[Answer], Tensor]:
        outputs = network(samples, clips)
        return network.answers(samples, outputs, top=1), outputs.match_logits.view(len(samples), -1)


class ABLRAdapter(nn.Module):
    """A candidate's vote grows with the attention inside it, and falls with its distance from the regressed span."""

    spans: Tensor

    def __init__(self, network: ABLR) -> None:
        super().__init__()
        settings = network.settings
        network.projection = _KeepCues(network.projection)
        inputs = (settings.projection or network.sizes.feature) + CUES
        network.video_encoder = Encoder(settings, inputs, recurrent=settings.video_encoder == "lstm")
        self.register_buffer("spans", candidate_grid(settings.clips).nonzero(), persistent=False)
        self.weights = nn.Parameter(torch.zeros(3))

    def losses(self, network: ABLR, samples: Sequence[Sample], clips: Tensor) -> tuple[dict[str, LossTerm], Tensor]:
        attended = network(samples, clips)
        return network.losses_of(samples, attended), self._votes(attended)

    def answers(self, network: ABLR, samples: Sequence[Sample], clips: Tensor) -> tuple[list[Answer], Tensor]:
        attended = network(samples, clips)
        return network.answers(samples, attended, top=1), self._votes(attended)

    def _votes(self, attended: Attended) -> Tensor:
        (starts, ends), log_weights = self.spans.T, attended.log_video_weights
        sums = functional.pad(torch.stack([log_weights, log_weights.exp()]).cumsum(dim=2), (1, 0))
        log_inside, inside = sums[..., ends] - sums[..., starts]
        logits = self.weights[0] * log_inside / (ends - starts) + self.weights[1] * inside
        if attended.shares is None:
            return logits
        distances = (self.spans / log_weights.shape[1] - attended.shares[:, None]).abs().sum(dim=2)
        return logits - self.weights[2] * distances


def adapt(network: MSAT | ABLR) -> nn.Module:
    """Changes the network's first layer so that it reads clips `with_cues`, and returns its adapter."""
    return MSATAdapter(network) if isinstance(network, MSAT) else ABLRAdapter(network)


class _AddCues(nn.Module):
    def __init__(self, of_clips: nn.Module, width: int) -> None:
        super().__init__()
        self.of_clips, self.of_cues = of_clips, nn.Conv1d(CUES, width, 5, padding=2)

    def forward(self, clips: Tensor) -> Tensor:
        return self.of_clips(clips[..., :-CUES]) + self.of_cues(clips[..., -CUES:].mT).mT


class _KeepCues(nn.Module):
    def __init__(self, of_clips: nn.Module) -> None:
        super().__init__()
        self.of_clips = of_clips

    def forward(self, clips: Tensor) -> Tensor:
        return torch.cat([self.of_clips(clips[..., :-CUES]), clips[..., -CUES:]], dim=-1)
