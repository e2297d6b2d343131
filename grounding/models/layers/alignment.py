"""An early comparison of the query with each clip. It is in neither paper.

From a few hundred moments, attention learns them by heart before it learns to compare words with pictures. A small map
from the sentence into the features' own space learns that much sooner, and its curve is then one more input.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.models.base import LossTerm
from grounding.models.batches import Layout
from grounding.models.layers.dropout import Dropout

CUES = 4
_HIDDEN_WIDTH = 256
_SHARPNESS = 15.0


class Alignment(nn.Module):
    def __init__(self, word_width: int, feature_width: int, dropout: float) -> None:
        super().__init__()
        self.of_word = nn.Sequential(nn.Linear(word_width, _HIDDEN_WIDTH), nn.ReLU())
        self.of_sentence = nn.Sequential(Dropout(dropout), nn.Linear(_HIDDEN_WIDTH, feature_width))

    def forward(self, clips: Tensor, vectors: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        """Each clip's similarity as a logit, (batch, clips), and its cues."""
        sentence = self.of_sentence(layout.mean(self.of_word(vectors)))
        clips = functional.normalize(clips, dim=-1)
        cosines = (clips @ functional.normalize(sentence, dim=-1)[..., None])[..., 0].float()
        # The localizer's losses would bend the map towards the training moments.
        return _SHARPNESS * cosines, cues_of(cosines.detach(), clips)


def cues_of(cosines: Tensor, unit_clips: Tensor) -> Tensor:
    """(batch, clips, CUES): the similarity, the same relative to the best clip, and the change from each neighbour."""
    logits, change = _SHARPNESS * cosines, clip_changes(unit_clips)
    relative = ((logits - logits.amax(dim=1, keepdim=True)) / 2).exp()
    return torch.stack([logits / 4, 4 * relative - 2, 4 * change[:, :-1] - 1, 4 * change[:, 1:] - 1], dim=-1)


def clip_changes(unit_clips: Tensor) -> Tensor:
    """(batch, clips + 1): the cosine distance across each boundary, and 1 at the video's ends."""
    return functional.pad(1 - (unit_clips[:, 1:] * unit_clips[:, :-1]).sum(dim=-1), (1, 1), value=1.0)


def alignment_loss(logits: Tensor, truths: Tensor, weight: float) -> LossTerm:
    """Cross-entropy between a softmax over the clips and how much of each lies in the truths, given in clip units."""
    starts = torch.arange(logits.shape[1], device=logits.device)
    inside = (
        (torch.minimum(truths[..., 1:], starts + 1) - torch.maximum(truths[..., :1], starts)).clamp(min=0).amax(dim=1)
    )
    amount = inside.sum(dim=1, keepdim=True)
    return LossTerm(-(logits.log_softmax(dim=1) * inside / amount.clamp(min=1e-6)).sum(), (amount > 0).sum(), weight)
