import os
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch

import pipeline
from extractors import backbones
from grounding.models import plugin_models
from grounding.samples import FIRST_WORD_ID
from tests.research.conftest import TINY
from tests.support.commands import run, run_here, stored_weights, write_table
from workflows.runs.checkpoints import StoredRun


def word_vectors(trained):
    model, words = StoredRun.at(Path(trained.checkpoint)).load()
    with torch.no_grad():
        return dict(zip(words, model.word_table(torch.arange(len(words)) + FIRST_WORD_ID).numpy(), strict=True))


def test_fine_tuning_starts_from_the_parents_answers(study):
    still = {"learning_rate": 1e-12, "weight_decay": 0}
    child = study.train("test.csv", init="my_run-seed1", set=still, epochs=1)
    parent = study.evaluate("train.csv", run="my_run-seed1")
    tuned = study.evaluate("train.csv", run=child.name)
    assert tuned.metrics == pytest.approx(parent.metrics, abs=1e-3) and tuned.trained_videos == parent.trained_videos
    assert study.train("test.csv", init="my_run-seed1", set=still, epochs=1).cached
    assert study.train("test.csv", init="my_run-seed2", set=still, epochs=1).name != child.name

    study.train("test.csv", init="my_run-seed1", epochs=1, run="moved")
    before, after = (stored_weights(study.path, name) for name in ("my_run-seed1", "moved"))
    assert any(not np.allclose(before[name], after[name], atol=1e-3) for name in before)


def test_fine_tuning_keeps_old_words_and_learns_new_ones(study):
    Path("glove.txt").write_text("zebra 1 2\nred 3 4\ncrimson 5 6\n")
    parent = study.train("train.csv", glove="glove.txt", set=TINY | {"tune_words": True}, epochs=1)
    Path("glove.txt").unlink()
    write_table(Path("new.csv"), [("test0", 0, 4, "a crimson aardvark")])
    child = study.train("new.csv", init=parent.name, set={"learning_rate": 1e-12}, epochs=1)
    before, after = word_vectors(parent), word_vectors(child)
    assert after.keys() - before.keys() == {"aardvark"} and list(after["crimson"].round(3)) == [5, 6]
    np.testing.assert_allclose([after[word] for word in before], list(before.values()), atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--run", "my_run-seed1", "--overwrite"], "can't replace the one that it starts from"),
        (["--run", "my_run-seed2", "--seed", 2], "initial weights"),
        (["--set", "width=32"], "don't fit these settings"),
        (["--model", "ablr"], "is the model msat"),
        (["--glove", "6B"], "word vectors come from"),
        (["--features", "pixels"], "(192 wide)"),
    ],
)
def test_what_fine_tuning_cannot_do_is_refused(study, arguments, message):
    train = ["train", "--annotations", "train.csv", "--init", "my_run-seed1"]
    assert message in run_here(*train, *arguments, expect=2).err
    assert stored_weights(study.path, "my_run-seed1")


PACKAGE = {
    "outside/__init__.py": "",
    "outside/model.py": """
import torch
from grounding.models.base import LossTerm, Model, ModelSettings
from grounding.moments import Answer, Moment

class Span(Model):
    class Settings(ModelSettings):
        first_end: float = 1.0

    def __init__(self, settings, sizes):
        super().__init__(settings, sizes)
        self.end = torch.nn.Parameter(torch.tensor(settings.first_end))

    def start_from(self, priors):
        pass

    def losses(self, samples):
        return {"end": LossTerm(sum((self.end - sample.truth[0][1]) ** 2 for sample in samples), len(samples))}

    def predict(self, samples, top):
        return [Answer((Moment(0.0, float(self.end), 1.0),)) for _ in samples]
""",
    "outside/backbone.py": """
from dataclasses import replace
from extractors.backbones.pixels import Pixels

class Dots(Pixels):
    info = replace(Pixels.info, name="dots")
""",
    "outside/broken.py": "raise RuntimeError('no licence')",
    "outside/presets/span.toml": 'model = "span"\nglove = "none"\nepochs = 40\nlearning_rate = 0.1\nfirst_end = 2.0',
    "outside/presets/faulty.toml": "epochs =",
    "outside-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: outside\nVersion: 1\n",
    "outside-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "outside-1.dist-info/RECORD": "",
    "outside-1.dist-info/entry_points.txt": """
[pipeline.models]
span = outside.model:Span
faulty = outside.broken:Model
[pipeline.backbones]
dots = outside.backbone:Dots
faulty = outside.broken:Family
""",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder of its own with the package installed in it."""
    folder = tmp_path_factory.mktemp("outside")
    with zipfile.ZipFile(wheel := folder / "outside-1-py3-none-any.whl", "w") as archive:
        for name, text in PACKAGE.items():
            archive.writestr(name, text)
    how = ["--offline", "--no-cache", "--no-deps", "--python", sys.executable, "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", "uv", "pip", "install", *how, wheel], check=True, capture_output=True)
    return folder / "site"


@contextmanager
def on_the_path(site):
    """For this process, which reads entry points once, and for its children."""
    caches = plugin_models, backbones._entry_points
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(site)
            patch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
            for cache in caches:
                cache.cache_clear()
            yield
    finally:
        for cache in caches:
            cache.cache_clear()


@pytest.mark.parametrize("command", [run_here, pytest.param(run, marks=pytest.mark.slow)])
def test_an_outside_package_adds_a_model_and_a_backbone(site, library, tmp_path, workspace, no_curves, command):
    labels = write_table(tmp_path / "labels.csv", [(library / "clip0.mp4", 0, 4, "a screen")])
    train = ["train", "--annotations", labels, "--features", "dots", "--run", "run", "--json", "--model"]
    with on_the_path(site):
        assert "faulty (outside.broken:Model) can't be loaded: no licence" in command(*train, "faulty", expect=2).err
        trained = command(*train, "span").json
    assert (trained["model"], trained["features"]) == ("span", "dots")
    assert stored_weights(workspace)["end"] == pytest.approx(4, abs=0.4)

    assert "not installed" in pipeline.Workspace().status().runs[0]["shortcoming"]
    assert "There is no model 'span'" in run_here("localize", library / "clip0.mp4", "a", "--run", "run", expect=2).err


def test_plugins_are_listed_without_torch_and_a_broken_one_costs_only_itself(site, workspace):
    with on_the_path(site):
        listed = run_here("backbones")
        presets = run("presets", "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "dots" in listed.out and "faulty (outside.broken:Family) can't be loaded: no licence" in listed.err
    assert "span" in presets.json["presets"] and "faulty.toml is not valid TOML" in presets.err
    assert " numpy\n" in presets.err and " torch\n" not in presets.err


def test_a_bad_row_of_the_pages_labels_costs_only_itself(study):
    write_table(study.path / "labels.csv", [("test0", 0, 4, "a red screen"), ("test1", "soon", 4, "a blue screen")])
    outcome = run_here("evaluate", "--annotations", study.path / "labels.csv", "--run", "my_run-seed1", "--json")
    assert outcome.json["pairs"] == 1 and "line 3 is left out" in outcome.err
