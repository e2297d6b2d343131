"""MSAT against slow transcriptions of its paper's equations, and against the counts of its authors' code."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.plain_msat import plain_losses
from grounding.models.base import Sizes
from grounding.models.batches import Layout
from grounding.models.msat.attention import Attention, Tokens, attend_fused, attend_in_steps
from grounding.models.msat.candidates import Cells, candidate_grid
from grounding.models.msat.embeddings import draw_masked_words, sliding_mean
from grounding.models.msat.model import MSAT
from grounding.models.msat.settings import MSATSettings
from grounding.models.msat.targets import stage_targets
from tests.support.models import make_model, make_samples, pooled, total_loss

CPU = torch.device("cpu")


@pytest.mark.parametrize(("clips", "count"), [(16, 136), (32, 428), (64, 1104), (128, 2548)])
def test_candidate_counts(clips, count):
    grid = candidate_grid(clips)
    assert grid.sum() == count
    assert grid[0, clips]
    assert not grid.tril().any()


@pytest.mark.parametrize(
    ("feature", "classes", "clips", "count"), [(500, 10_728, 32, 36_936_686), (4096, 1_514, 128, 34_051_056)]
)
def test_parameter_counts_are_the_authors(feature, classes, clips, count):
    with torch.device("meta"):
        model = MSAT(MSATSettings(clips=clips), Sizes(feature, 60_000, classes - 2, word_vector=300))
    assert sum(parameter.numel() for parameter in model.parameters()) == count


def test_attention_is_equation_1_token_by_token():
    torch.manual_seed(0)
    attention = Attention(width=8, heads=2, dropout=0.0, sources=2)
    lengths = [3, 1]
    video = Tokens(torch.randn(10, 8), Layout.of([5, 5], CPU))
    words = Tokens(torch.randn(4, 8), Layout.of(lengths, CPU))

    for readers, counts in ((video, [5, 5]), (words, lengths)):
        expected = []
        for own, *sources in zip(
            readers.states.split(counts), video.states.split(5), words.states.split(lengths), strict=True
        ):
            for reader in own:
                read = []
                for head in (slice(0, 4), slice(4, 8)):
                    scores, values = [], []
                    for kind, source in enumerate(sources):
                        for token in source:
                            query, key = attention.queries[kind](reader), attention.keys[kind](token)
                            scores.append(query[head] @ key[head] / math.sqrt(4))
                            values.append(attention.values[kind](token)[head])
                    read.append(torch.stack(scores).softmax(0) @ torch.stack(values))
                expected.append(attention.norm(reader + attention.output(torch.cat(read))))
        torch.testing.assert_close(attention(readers, [video, words]).states, torch.stack(expected))


def test_the_fused_attention_of_gpus_equals_the_one_in_steps():
    torch.manual_seed(0)
    queries = [torch.randn(2, 3, 5, 4) for _ in range(2)]
    keys = [torch.randn(2, 3, length, 4) for length in (5, 6)]
    real = (torch.arange(11) < torch.tensor([[11], [7]]))[:, None, None]
    arguments = (queries, keys, torch.randn(2, 3, 11, 4), real, torch.nn.Dropout(0.0))
    torch.testing.assert_close(attend_fused(*arguments), attend_in_steps(*arguments))


@pytest.mark.parametrize("clips", [8, 32, 64])
def test_losses_and_gradients_equal_the_equations_over_the_whole_grid(clips):
    model = make_model("msat", pooling="msat", clips=clips)
    with torch.no_grad():
        for parameter in model.parameters():  # Far from the start, where attention is nearly uniform.
            parameter.add_(0.2 * torch.randn_like(parameter))
    samples = make_samples((3, 1, 9, 4, 6))
    samples[0] = replace(samples[0], truth=((0.0, samples[0].timeline.duration_seconds),))
    samples[1] = replace(samples[1], truth=((7.03, 7.1),))
    assert_equals_plain(model, pooled(model, samples))


def assert_equals_plain(model, samples):
    torch.manual_seed(1)
    expected = plain_losses(model, samples)
    torch.manual_seed(1)
    terms = model.losses(samples)

    assert {name: (term.weight * term.total / term.count).item() for name, term in terms.items()} == pytest.approx(
        {name: value.item() for name, value in expected.items()}, rel=1e-4
    )
    torch.testing.assert_close(
        torch.autograd.grad(total_loss(terms), list(model.parameters())),
        torch.autograd.grad(sum(expected.values()), list(model.parameters())),
        atol=1e-4,
        rtol=1e-3,
    )


def test_a_long_and_a_short_moment_weigh_alike_as_in_equations_4_6_and_7():
    model = make_model("msat", pooling="msat", clips=16, mask_probability=0)
    truths = [(1.2, 14.9), (6.1, 7.8)]  # In clips.
    samples = [
        replace(sample, truth=(tuple(np.array(truth) / 16 * sample.timeline.duration_seconds),))
        for sample, truth in zip(make_samples((3, 5)), truths, strict=True)
    ]
    samples = pooled(model, samples)

    def weighted_entropy(logit, target):
        score = 1 / (1 + math.exp(-logit))
        return (-target * math.log(score) - (1 - target) * math.log(1 - score)) * (target - score) ** 2

    expected, near_counts = [], []
    for sample, (true_start, true_end) in zip(samples, truths, strict=True):
        outputs = model([sample], model.scaled_clips([sample]), torch.ones(1, 17, 17, dtype=torch.bool).triu())
        cells, spans = outputs.cells, outputs.spans
        match_logits, stage_logits = outputs.match_logits, outputs.stage_logits
        targets = stage_targets(torch.tensor([[[true_start, true_end]]]), torch.tensor([[True]]), 16, 3, 0.6)[0, 0]
        stage = sum(map(weighted_entropy, stage_logits.flatten().tolist(), targets.flatten().tolist())) / 3
        errors, matches = [], []
        for i, j, (start, end), logit in zip(
            cells.starts, cells.ends, spans.tolist(), match_logits.tolist(), strict=True
        ):
            if targets[0, i] >= 0.4 and targets[2, j] >= 0.4:
                errors.append(abs(start - true_start) + abs(end - true_end))
            if i < j and start < end:
                overlap = max(min(end, true_end) - max(start, true_start), 0)
                iou = overlap / (end - start + true_end - true_start - overlap)
                matches.append(weighted_entropy(logit, iou if iou >= 0.5 else 0))
        # The authors' code halves Eq. 6, and takes the mean where Eq. 7 has a sum.
        expected.append((stage, np.mean(errors) / 2, np.mean(matches)))
        near_counts.append(len(errors))

    assert near_counts[0] > 10 * near_counts[1]
    terms = model.losses(samples)
    losses = [(terms[name].total / terms[name].count).item() for name in ("stage", "regression", "match")]
    assert losses == pytest.approx(np.mean(expected, axis=0), rel=1e-5)


def test_stage_targets_are_snapped_gaussians():
    start, middle, end = stage_targets(torch.tensor([[[4.0, 12.0]]]), torch.tensor([[True]]), 16, 3, 0.6)[0, 0]
    # Sigma is 2 for the ends, and 1.7 for the middle.
    side = [math.exp(-16 / 8), math.exp(-9 / 8), 1, 1]
    assert start.tolist() == pytest.approx([*side, 1, *side[::-1], *[0] * 8], abs=1e-6)
    assert end.tolist() == pytest.approx(start.flip(0).tolist())
    assert middle[8:14].tolist() == pytest.approx([1, 1, 0.5, 0.5**2.25, 0, 0], abs=1e-3)


@pytest.mark.parametrize(("kind", "stages"), [("mean", 3), ("roi", 3), ("msa", 2), ("msa", 4)])
def test_moment_features_equal_their_definitions(kind, stages):
    part = make_model("msat", moment_features=kind, stages=stages, clips=20).moment_head.moment_features
    video = torch.randn(2, 21, 16)
    cells = Cells.where(torch.ones(2, 21, 21, dtype=torch.bool).triu(), CPU)
    expected = []
    for sample, start, end in zip(cells.samples, cells.starts.tolist(), cells.ends.tolist(), strict=True):
        tokens = video[sample, start : end + 1]
        if kind == "mean":
            expected.append(tokens.mean(dim=0))
        elif kind == "roi":
            expected.append(torch.nn.functional.adaptive_max_pool1d(tokens.T, 3).T.flatten())
        else:
            picked = [math.floor(stage * (end - start) / (stages - 1)) for stage in range(stages)]
            features = part.features(tokens).chunk(stages, dim=1)
            expected.append(torch.cat([feature[at] for feature, at in zip(features, picked, strict=True)]))
    torch.testing.assert_close(part(video, cells)[0], part.first_layer(torch.stack(expected)))


def test_a_stacked_convolution_reads_exactly_its_candidates_tokens():
    part = make_model("msat", moment_features="conv", clips=64).moment_head.moment_features
    cells = Cells.where(candidate_grid(64)[None], CPU)
    for token in (0, 17, 64):
        video = torch.zeros(1, 65, 16)
        video[0, token] = torch.nan
        reached = part(video, cells)[0].isnan().any(dim=1)
        assert reached.equal((cells.starts <= token) & (token <= cells.ends))


@pytest.mark.parametrize(("length", "size", "stride"), [(2, 2, 1), (9, 2, 1), (17, 3, 2), (18, 3, 2)])
def test_the_sliding_mean_is_average_pooling(length, size, stride):
    tokens = torch.randn(2, length, 5)
    expected = torch.nn.functional.avg_pool1d(tokens.mT, size, stride).mT
    torch.testing.assert_close(sliding_mean(tokens, size, stride), expected)


def test_no_step_reaches_the_pooling_kernel_whose_gradient_is_wrong_on_cuda():
    model = make_model("msat", pooling="mean", moment_features="conv")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], acc_events=True) as profile:
        total_loss(model.losses(pooled(model, make_samples()))).backward()
    operators = {event.name for event in profile.events()}
    assert "aten::convolution_backward" in operators
    assert not [name for name in operators if "avg_pool" in name]


def test_masking_hides_some_words_of_a_query_but_never_all():
    torch.manual_seed(0)
    lengths = [1, 2, 2, 3, 200] * 20
    for probability in (0.15, 0.99):
        counts = draw_masked_words(lengths, probability, CPU).layout.real.sum(dim=1).numpy()
        assert (counts < lengths).all()
        assert (counts[np.array(lengths) > 1] >= 1).all()
        assert counts[4::5].mean() / 200 == pytest.approx(probability, abs=0.02)


def test_the_fast_paths_of_a_wide_model_keep_losses_and_gradients():
    # Large enough for attention in several parts.
    model = make_model("msat", pooling="msat", clips=64, layers=1, width=256, heads=64)
    samples = pooled(model, make_samples((3, 1, 9, 4, 6)))
    assert_equals_plain(model, samples)
