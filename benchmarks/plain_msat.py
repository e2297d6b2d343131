"""MSAT's equations written out as they stand: padded batches, every word predicted, the whole candidate grid.

It borrows a model's weights and its draw of masked words, and none of its arithmetic. Tests hold the product to it.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from grounding.models.msat.attention import Block
from grounding.models.msat.embeddings import draw_masked_words
from grounding.models.msat.model import MSAT
from grounding.samples import Sample


def plain_losses(model: MSAT, samples: Sequence[Sample]) -> dict[str, Tensor]:
    """The four weighted losses of De-VLTrans-MSA, for samples with one truth that are pooled by the "msat" rule."""
    settings, device = model.settings, model.embeddings.mask.device
    clips = torch.from_numpy(np.stack([sample.timeline.rows for sample in samples])).to(device)
    queries = [torch.tensor(sample.query.word_ids) for sample in samples]
    lengths = [len(query) for query in queries]
    ids = pad_sequence(queries, batch_first=True).to(device)
    real = ids > 0
    hidden = torch.zeros(sum(lengths), dtype=torch.bool)
    hidden[draw_masked_words(lengths, settings.mask_probability, torch.device("cpu")).indices] = True
    masked = pad_sequence(list(hidden.split(lengths)), batch_first=True).to(device)

    video, words = _encode(model, clips, ids, real, masked)
    stage_logits, grid = _heads(model, video)
    shares = np.array([np.divide(sample.truth[0], sample.timeline.duration_seconds) for sample in samples])
    truths = torch.from_numpy(shares * settings.clips).float().to(device)
    targets = torch.stack([_stage_targets(model, start, end) for start, end in shares * settings.clips]).to(device)

    # Eq. 4
    stage = _weighted_entropy(stage_logits, targets).sum(dim=2).mean()
    # Eq. 6
    positions = torch.arange(settings.clips + 1, device=device)
    starts, ends = positions[:, None] + grid[..., 0], positions[None, :] + grid[..., 1]
    true_starts, true_ends = truths[:, 0, None, None], truths[:, 1, None, None]
    near = (targets[:, 0, :, None] >= 0.4) & (targets[:, 2, None, :] >= 0.4)
    regression = _mean_of_means((starts - true_starts).abs() + (ends - true_ends).abs(), near) / 2
    # Eq. 7
    overlap = (torch.minimum(ends, true_ends) - torch.maximum(starts, true_starts)).clamp(min=0)
    iou = (overlap / (ends - starts + true_ends - true_starts - overlap)).detach()
    iou = torch.where(iou >= settings.least_iou, iou, 0.0)
    match = _mean_of_means(_weighted_entropy(grid[..., 2], iou), model.candidates.to(device) & (starts < ends))

    assert model.word_head is not None
    word_layers = model.word_head
    logits = _linear(word_layers[4], _drop(model, _linear(word_layers[1], _drop(model, words)).relu()))
    entropy = functional.cross_entropy(logits.flatten(0, 1), ids.flatten(), reduction="none").view_as(ids)
    word = (entropy * masked).sum() / masked.any(dim=1).sum()
    return {
        "stage": settings.stage_weight * stage,
        "regression": settings.regression_weight * regression,
        "match": settings.match_weight * match,
        "word": settings.word_weight * word,
    }


def _mean_of_means(grids: Tensor, chosen: Tensor) -> Tensor:
    """The mean of each sample's chosen cells, then the mean over the samples."""
    return torch.stack([grid[own].mean() for grid, own in zip(grids, chosen, strict=True)]).mean()


def _linear(layer: nn.Module, values: Tensor) -> Tensor:
    return functional.linear(values, layer.weight, layer.bias)


def _drop(model: MSAT, values: Tensor) -> Tensor:
    return functional.dropout(values, model.settings.dropout, model.training)


def _encode(model: MSAT, clips: Tensor, ids: Tensor, real: Tensor, masked: Tensor) -> tuple[Tensor, Tensor]:
    embeddings, settings = model.embeddings, model.settings
    words = torch.where(
        masked[..., None], embeddings.mask, embeddings.word_projection(model.word_table.pretrained[ids])
    )
    joined = torch.cat([embeddings.video_projection(clips), words], dim=1)
    turns = np.arange(joined.shape[1])[:, None] / settings.position_period
    codes = 2 * np.pi * turns / 10000 ** (2 * (np.arange(settings.width) // 2) / settings.width)
    codes[:, 0::2], codes[:, 1::2] = np.sin(codes[:, 0::2]), np.cos(codes[:, 1::2])
    joined = joined + torch.from_numpy(codes).to(joined)
    video = _drop(model, embeddings.video_norm(joined[:, : clips.shape[1]]))
    words = _drop(model, embeddings.word_norm(joined[:, clips.shape[1] :]))
    for video_block, word_block in zip(model.encoder.video_blocks, model.encoder.word_blocks, strict=True):
        video, words = (
            _layer(model, video_block, video, video, words, real),
            _layer(model, word_block, words, video, words, real),
        )
    return video, words


def _layer(model: MSAT, block: Block, readers: Tensor, video: Tensor, words: Tensor, real: Tensor) -> Tensor:
    """Eq. 1 for one modality, then the rest of a BERT layer."""
    attention = block.attention

    def heads(states: Tensor) -> Tensor:
        return states.unflatten(2, (model.settings.heads, -1)).transpose(1, 2)

    to_video = heads(_linear(attention.queries[0], readers)) @ heads(_linear(attention.keys[0], video)).mT
    to_words = heads(_linear(attention.queries[1], readers)) @ heads(_linear(attention.keys[1], words)).mT
    scores = torch.cat([to_video, to_words.masked_fill(~real[:, None, None], -torch.inf)], dim=-1)
    weights = _drop(model, (scores / math.sqrt(model.settings.width / model.settings.heads)).softmax(dim=-1))
    values = heads(torch.cat([_linear(attention.values[0], video), _linear(attention.values[1], words)], dim=1))
    states = attention.norm(
        readers + _drop(model, _linear(attention.output, (weights @ values).transpose(1, 2).flatten(2)))
    )
    return block.norm(
        states + _drop(model, _linear(block.feed_forward[2], functional.gelu(_linear(block.feed_forward[0], states))))
    )


def _heads(model: MSAT, video: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 2, and Eq. 5 for every pair of boundaries."""
    stages = model.moment_head.moment_features
    features = _drop(model, _linear(stages.features[0], _drop(model, video)).relu()).chunk(3, dim=-1)
    scorers = zip(stages.scorers, features, strict=True)
    logits = torch.stack(
        [_linear(scorer[3], _drop(model, _linear(scorer[0], feature).relu()))[..., 0] for scorer, feature in scorers], 1
    )
    positions = torch.arange(video.shape[1], device=video.device)
    middles = features[1].index_select(1, ((positions[:, None] + positions) // 2).flatten())
    middles = middles.unflatten(1, (len(positions), len(positions)))
    starts, ends = features[0][:, :, None].expand_as(middles), features[2][:, None].expand_as(middles)
    joined = torch.cat([starts, middles, ends], dim=-1)
    return logits, _linear(model.moment_head.last_layer, _drop(model, _linear(stages.first_layer, joined).relu()))


def _stage_targets(model: MSAT, start: float, end: float) -> Tensor:
    """Eq. 3, snapped."""
    positions = np.arange(model.settings.clips + 1)
    boundary = (0.25, model.settings.boundary_snap, 0.1353, 0.4)
    rows = []
    for centre, (alpha, snap, floor, enough) in (
        (start, boundary),
        ((start + end) / 2, (0.21233, 0.78, 0.0625, 0.0)),
        (end, boundary),
    ):
        row = np.exp(-((positions - centre) ** 2) / (2 * (alpha * (end - start)) ** 2))
        row[row >= snap] = 1
        row[row < floor] = 0
        if row.max() <= enough:
            row[round(centre)] = 1
        rows.append(row)
    return torch.from_numpy(np.array(rows)).float()


def _weighted_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    entropy = -targets * functional.logsigmoid(logits) - (1 - targets) * functional.logsigmoid(-logits)
    return entropy * (targets - logits.sigmoid()) ** 2
