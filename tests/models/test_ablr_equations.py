"""ABLR against a slow transcription of its paper's equations, and against the counts of its authors' code."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from grounding.models.ablr.model import ABLR
from grounding.models.ablr.settings import ABLRSettings
from grounding.models.base import Sizes
from tests.support.models import make_model, make_samples, pooled


@pytest.mark.parametrize(
    ("feature", "changes", "count"),
    [
        (500, {"head": "aw"}, 3_228_354),
        (500, {"head": "af"}, 3_367_874),
        (4096, {"head": "aw", "clips": 256, "projection": 500}, 5_285_046),
        (4096, {"head": "af", "clips": 256, "projection": 500}, 5_416_374),
    ],
)
def test_parameter_counts_are_the_authors(feature, changes, count):
    model = ABLR(ABLRSettings(**changes), Sizes(feature, 10, 8, word_vector=300))
    assert sum(parameter.numel() for parameter in model.parameters()) == count


def lstm(pair, direction, inputs):
    state = cell = torch.zeros(pair.state_weight.shape[1])
    peep_in, peep_forget, peep_out = pair.peepholes[:, direction, 0]
    states = []
    for step in inputs:
        gates = step @ pair.input_weight[direction] + state @ pair.state_weight[direction] + pair.bias[direction, 0]
        gate_in, gate_forget, update, gate_out = gates.chunk(4)
        kept = (gate_forget + peep_forget * cell + 1).sigmoid() * cell
        cell = kept + (gate_in + peep_in * cell).sigmoid() * update.tanh()
        state = (gate_out + peep_out * cell).sigmoid() * cell.tanh()
        states.append(state)
    return states


def equation_1(encoder, inputs):
    pair, inputs = encoder.lstm.directions, list(inputs)
    both = zip(lstm(pair, 0, inputs), lstm(pair, 1, inputs[::-1])[::-1], strict=True)
    return torch.stack([encoder.output(torch.cat(states)).relu() for states in both], dim=1)


def equation_2(attention, z, g):
    ones = torch.ones(z.shape[1])
    guide = torch.outer(attention.of_guide.weight @ g, ones) + torch.outer(attention.of_guide.bias, ones)
    a = (attention.score.weight[0] @ torch.tanh(attention.of_tokens.weight @ z + guide)).softmax(0)
    return sum(a[j] * z[:, j] for j in range(len(a))), a


def smooth_l1(x):
    return 0.5 * x * x if abs(x) < 1 else abs(x) - 0.5


@pytest.mark.parametrize(("head", "end_clip"), [("aw", False), ("af", True)])
@torch.no_grad()
def test_attention_losses_and_answers_equal_the_equations(head, end_clip):
    model = make_model("ablr", head=head, calibrate_end_clip=end_clip).eval()
    for name, parameter in model.named_parameters():  # Far from the start, where attention is nearly uniform.
        parameter.add_((0.02 if name.startswith("head") else 0.3) * torch.randn_like(parameter))
    samples = pooled(model, make_samples())

    regression = calibration = 0.0
    for sample, answer in zip(samples, model.predict(samples, 5), strict=True):
        video = equation_1(model.video_encoder, torch.from_numpy(sample.timeline.rows))
        sentence = equation_1(model.text_encoder, model.word_table.pretrained[sample.query.word_ids])
        v, _ = equation_2(model.video_attention, video, sentence.mean(dim=1))
        s, word_weights = equation_2(model.word_attention, sentence, v)
        v, a = equation_2(model.video_attention, video, s)
        inputs = a if head == "aw" else model.head.fusion(torch.cat([v, s])).relu()
        t = model.head.output(model.head.hidden(inputs)).relu().tolist()

        duration = sample.timeline.duration_seconds
        start, end = np.divide(sample.truth[0], duration)
        regression += smooth_l1(start - t[0]) + smooth_l1(end - t[1])
        inside = range(math.floor(start * 8), min(math.floor(end * 8) + end_clip, 8))
        calibration -= sum(math.log(a[j]) for j in inside) / len(inside)

        assert answer.curves["video attention"].values == pytest.approx(a.numpy(), abs=1e-5)
        assert answer.word_attention == pytest.approx(word_weights.tolist(), abs=1e-5)
        (moment,) = answer.moments
        trimmed = [math.floor(min(share, 1) * 8) / 8 * duration for share in t]
        assert [moment.start_seconds, moment.end_seconds] == pytest.approx(trimmed)

    terms = model.losses(samples)
    assert terms["regression"].total.item() == pytest.approx(regression, rel=1e-4)
    assert terms["calibration"].total.item() == pytest.approx(calibration, rel=1e-4)


def test_a_moment_inside_one_clip_still_draws_attention_to_that_clip():
    model = make_model("ablr").eval()
    (sample,) = pooled(model, make_samples([3]))
    clip = sample.timeline.duration_seconds / 8
    term = model.losses([replace(sample, truth=((2.2 * clip, 2.4 * clip),))])["calibration"]
    weights = model.predict([sample], 1)[0].curves["video attention"].values
    assert term.total.item() == pytest.approx(-math.log(weights[2]))


@pytest.mark.parametrize(("shares", "clips"), [((0.7, 0.2), (5, 6)), ((1.5, 3.0), (7, 8)), ((-1.0, -1.0), (0, 1))])
def test_any_regressed_ends_give_a_moment_inside_the_video(shares, clips):
    model = make_model("ablr").eval()
    with torch.no_grad():
        model.head.output.weight.zero_()
        model.head.output.bias.copy_(torch.tensor(shares))
    (sample,) = pooled(model, make_samples([3]))
    (moment,) = model.predict([sample], 1)[0].moments
    assert [moment.start_seconds, moment.end_seconds] == pytest.approx(
        np.array(clips) / 8 * sample.timeline.duration_seconds
    )
