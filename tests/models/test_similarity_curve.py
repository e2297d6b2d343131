"""MSAT and ABLR with the text tower's curve."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from grounding.models import model_class, windows
from grounding.models.base import Priors
from grounding.zero_shot import ZeroShot
from grounding.zero_shot.constants import DEFAULT
from tests.support.commands import run_here, write_table
from tests.support.models import SIZES, make_samples, total_loss

WITH_TOWER = replace(SIZES, sentence=SIZES.feature, bank=20)
BANK = np.random.default_rng(0).normal(size=(20, SIZES.feature)).astype(np.float32)


def new_model(name):
    torch.manual_seed(0)
    kind = model_class(name)
    return kind(kind.Settings(clips=8, width=16, span_posterior=True, similarity_curve=True), WITH_TOWER)


def best_moments(model, samples):
    with torch.inference_mode():
        return [answer.moments[0] for answer in windows.answer(model.eval(), samples, 1)]


@pytest.mark.parametrize("name", ["msat", "ablr"])
def test_it_starts_as_zero_shot_and_learns_from_there(name):
    samples, model = make_samples(sizes=WITH_TOWER), new_model(name)
    model.start_from(Priors(samples, bank_vectors=BANK))
    zero_shot = [ZeroShot(BANK).answer(each.timeline, each.query.vector[None], 1)[0].moments[0] for each in samples]
    assert best_moments(model, samples) == zero_shot

    optimizer, losses = torch.optim.Adam(model.parameters(), lr=2e-2), []
    for _ in range(5):
        optimizer.zero_grad()
        terms = model.losses([*samples, replace(samples[0], truth=())])
        total_loss(terms).backward()
        optimizer.step()
        losses.append(terms["posterior"].total.item())
    assert losses[-1] < 0.9 * losses[0]


def test_a_checkpoint_keeps_the_constants_that_it_was_trained_with():
    samples, earlier, later = make_samples(sizes=WITH_TOWER), new_model("msat"), new_model("msat")
    earlier.start_from(
        Priors(samples, bank_vectors=BANK, constants=replace(DEFAULT, relevance={**DEFAULT.relevance, "bias": 1.0}))
    )
    later.start_from(Priors(samples, bank_vectors=BANK))
    assert best_moments(later, samples) != best_moments(earlier, samples)
    later.load_state_dict(earlier.state_dict())
    assert best_moments(later, samples) == best_moments(earlier, samples)


def test_the_command_needs_a_text_tower_and_then_reads_any_words(tmp_path, workspace, tiny_tower, monkeypatch):
    monkeypatch.setattr("pipeline._workspace.draw_learning_curves", lambda run: None)
    np.save(tmp_path / "video.npy", np.random.default_rng(0).normal(size=(20, 32)))
    labels = write_table(tmp_path / "labels.csv", [("video", 2, 9, "a red screen"), ("video", 9, 15, "blue")])
    train = ["train", "--annotations", labels, "--model", "msat", "--glove", "none", "--epochs", 2, "--run", "run"]
    train += ["--set", "similarity_curve=true"]
    run_here("import", tmp_path / "video.npy", "--name", "bare", "--stride", 1)
    assert "needs features with a text tower" in run_here(*train, "--features", "bare", expect=2).err
    run_here("import", tmp_path / "video.npy", "--name", "rows", "--recipe", tiny_tower)
    run_here(*train, "--features", "rows")
    (result,) = run_here("localize", "video", "scarlet", "--run", "run", "--json").json["results"]
    assert result["moments"] and result["found"] in (True, False)
