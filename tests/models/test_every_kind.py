"""What holds for every kind of encoder and head."""

from dataclasses import replace

import numpy as np
import pydantic
import pytest
import torch

from grounding.errors import GroundingError
from grounding.models import build_model, model_class
from grounding.moments import iou
from grounding.samples import FIRST_WORD_ID, UNKNOWN_ID, Query
from tests.support.models import SIZES, make_model, make_samples, pooled, total_loss

KINDS = {
    "de-vltrans": ("msat", {"pooling": "msat"}),
    "vltrans-mean": ("msat", {"encoder": "vltrans", "moment_features": "mean"}),
    "vltrans-roi": ("msat", {"encoder": "vltrans", "moment_features": "roi"}),
    "tbert-4s": ("msat", {"encoder": "tbert", "stages": 4}),
    "conv-lstm-conv": ("msat", {"encoder": "conv-lstm", "moment_features": "conv"}),
    "2s-unmasked": ("msat", {"stages": 2, "mask_probability": 0}),
    "msat-standardized": ("msat", {"standardize": True}),
    "msat-posterior": ("msat", {"span_posterior": True, "pooling": "msat"}),
    "stv-posterior": ("ablr", {"span_posterior": True, "text_encoder": "sentence", "peepholes": False}),
    "full-aw": ("ablr", {"pooling": "ablr", "tune_words": True}),
    "reg-af": ("ablr", {"head": "af", "calibration_weight": 0, "peepholes": False}),
    "c3d-af": ("ablr", {"head": "af", "video_encoder": "linear", "peepholes": False}),
    "stv-aw": ("ablr", {"text_encoder": "sentence", "projection": 8, "peepholes": False}),
    "ablp": ("ablr", {"head": "threshold", "peepholes": False}),
    "ablr-posterior": ("ablr", {"standardize": True, "span_posterior": True, "peepholes": False}),
}
every_kind = pytest.mark.parametrize(("name", "changes"), KINDS.values(), ids=KINDS)


def spans_of(answer):
    return np.array([(moment.start_seconds, moment.end_seconds, moment.score) for moment in answer.moments])


def with_odd_truths(samples):
    first, second, *rest = samples
    return [replace(first, truth=()), replace(second, truth=((0.0, 3.0), (9.0, 15.0), (16.0, 16.01))), *rest]


@every_kind
def test_padding_never_changes_an_answer(name, changes):
    model = make_model(name, **changes).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    samples = pooled(model, make_samples((1, 5, 256)))
    with torch.inference_mode():
        for sample, together in zip(samples, model.predict(samples, 3), strict=True):
            (alone,) = model.predict([sample], 3)
            assert spans_of(together) == pytest.approx(spans_of(alone), abs=1e-3)
            assert together.word_attention == pytest.approx(alone.word_attention, abs=1e-5)
            assert together.curves
            for key, curve in together.curves.items():
                assert curve.values == pytest.approx(alone.curves[key].values, abs=1e-5)
                assert curve.times_seconds.shape == curve.values.shape
            for start, end, score in spans_of(together):
                assert 0 <= start < end <= sample.timeline.duration_seconds
                assert 0 <= score <= 1


@every_kind
def test_it_overfits_a_tiny_set(name, changes):
    # Flooring would cost a whole clip wherever the regression is a hair short.
    model = make_model(name, **changes, width=48, **({"trim": "nearest"} if name == "ablr" else {}))
    # Two videos with two moments each, so that neither the video nor a fixed span gives the answer.
    first, second, third, fourth = make_samples((4, 5, 3, 6))
    samples = []
    for video, query, clips in (
        (first, first, (0, 3)),
        (first, second, (4, 8)),
        (third, third, (5, 8)),
        (third, fourth, (1, 4)),
    ):
        truth = tuple(np.array(clips) / 8 * video.timeline.duration_seconds + 1e-4)
        samples.append(replace(video, query=query.query, truth=(truth,)))
    samples = pooled(model, samples)

    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3, fused=True)
    for _ in range(60):
        model.train()
        for _ in range(10):
            optimizer.zero_grad()
            total_loss(model.losses(samples)).backward()
            optimizer.step()
        answers = model.eval().predict(samples, 1)
        worst = min(iou(spans_of(answer)[0, :2], each.truth[0]) for answer, each in zip(answers, samples, strict=True))
        if worst > 0.8:
            break
    assert worst > 0.8


@every_kind
def test_loss_terms_add_up_over_a_split_batch(name, changes):
    model = make_model(name, **changes)
    samples = pooled(model, with_odd_truths(make_samples()))
    torch.manual_seed(0)
    whole = model.losses(samples)
    torch.manual_seed(0)
    parts = [model.losses(samples[:1]), model.losses(samples[1:2]), model.losses(samples[2:])]
    assert all(part.keys() == whole.keys() for part in parts)
    for key, term in whole.items():
        assert sum(part[key].total.item() for part in parts) == pytest.approx(term.total.item(), rel=1e-4)
        assert sum(float(part[key].count) for part in parts) == float(term.count) > 0


@every_kind
@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"))],
)
def test_bf16_gives_nearly_the_same_loss_and_every_weight_a_gradient(name, changes, device):
    model = make_model(name, **changes).to(device)
    samples = pooled(model, with_odd_truths(make_samples()))
    torch.manual_seed(0)
    exact = total_loss(model.losses(samples))
    torch.manual_seed(0)
    with torch.autocast(device, torch.bfloat16):
        loss = total_loss(model.losses(samples))
    loss.backward()
    assert loss.item() == pytest.approx(exact.item(), rel=0.03)
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@every_kind
def test_the_state_dict_holds_all_that_an_answer_needs(name, changes):
    model = make_model(name, **changes).eval()
    copy = build_model(name, model.settings, model.sizes).eval()
    copy.load_state_dict(model.state_dict())
    samples = pooled(model, make_samples())
    for ours, theirs in zip(model.predict(samples, 3), copy.predict(samples, 3), strict=True):
        assert ours.moments == theirs.moments


def test_only_the_training_words_are_parameters():
    common_word = FIRST_WORD_ID + SIZES.training_words
    table = make_model("ablr", tune_words=True).word_table
    assert [parameter.shape for parameter in table.parameters()] == [(1 + SIZES.training_words, SIZES.word_vector)]
    ids = torch.tensor([UNKNOWN_ID, FIRST_WORD_ID, common_word - 1, common_word])
    table(ids).sum().backward()
    torch.optim.SGD(table.parameters(), lr=1.0).step()
    assert (table.pretrained[ids] - table(ids)).mean(dim=1).tolist() == pytest.approx([0, 1, 1, 0])


@pytest.mark.parametrize("name", ["msat", "ablr"])
def test_without_pretrained_vectors_words_are_learnt(name):
    model = make_model(name, sizes=replace(SIZES, word_vector=0))
    samples = make_samples()
    samples[0] = replace(samples[0], query=Query(np.array([UNKNOWN_ID, SIZES.words - 1])))
    total_loss(model.losses(pooled(model, samples))).backward()
    assert model.word_table.learned.weight.grad.any()


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("msat", {"width": 100}, "multiple of heads"),
        ("msat", {"pooling": "none"}, "'mean', 'msat' or 'ablr'"),
        ("ablr", {"tokenizer": "bert"}, "'nltk', 'msat' or 'ablr'"),
        ("ablr", {"window_seconds": 60}, "reads a video whole"),
        ("ablr", {"head": "threshold", "calibration_weight": 0}, "calibration loss alone"),
    ],
)
def test_settings_that_cannot_work_are_refused(name, changes, message):
    with pytest.raises(pydantic.ValidationError, match=message):
        model_class(name).Settings(**changes)


def test_an_unknown_model_is_refused_with_the_known_ones():
    with pytest.raises(GroundingError, match="msat, ablr"):
        model_class("tan")
