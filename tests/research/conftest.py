import shutil

import numpy as np
import pytest

import pipeline
from tests.support.commands import COLOURS, write_scenes, write_table

TINY = {"width": 16, "layers": 1, "heads": 2, "clips": 8, "batch_size": 8, "learning_rate": 0.01}
# With the span posterior, both seeds score the same on these scenes, and there would be no spread to check.
TINY |= {"span_posterior": False}


def write_features(folder, names, seed=0):
    """Videos of four 4 s scenes, whose rows say which colour is on. Returns their labels."""
    random, rows = np.random.default_rng(seed), []
    folder.mkdir(exist_ok=True)
    for name in names:
        scenes = random.permutation(len(COLOURS))[:4]
        np.save(folder / f"{name}.npy", np.eye(6)[scenes.repeat(4)] + 0.05 * random.normal(size=(16, 6)))
        rows += [(name, 4 * k, 4 * k + 4, f"a {sorted(COLOURS)[scene]} screen") for k, scene in enumerate(scenes)]
    return rows


@pytest.fixture(scope="session")
def _study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_table(folder / "train.csv", write_features(folder / "rows", [f"train{n}" for n in range(6)]))
    write_table(folder / "test.csv", write_features(folder / "rows", [f"test{n}" for n in range(4)], seed=1))
    opened = pipeline.Workspace(folder / "workspace")
    opened.import_features(folder / "rows", stride=1)
    opened.train(folder / "train.csv", model="msat", glove="none", set=TINY, epochs=3, seeds=[1, 2], run="my_run")
    return folder


@pytest.fixture
def study(_study, tmp_path, workspace, monkeypatch, no_curves):
    """The current folder has train.csv, test.csv and their `rows`, which are imported and trained on with two seeds."""
    shutil.copytree(_study, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return pipeline.Workspace()


@pytest.fixture(scope="session")
def awkward(tmp_path_factory, tiny_tower):
    """Two videos of one name, which end between rows and have shots that are shorter than one."""
    folder, rows = tmp_path_factory.mktemp("awkward"), []
    for name, last in (("a/clip.mp4", "blue"), ("b/clip.mp4", "white"), ("other.mp4", "yellow")):
        scenes = write_scenes(folder / "videos" / name, [("red", 3.75), ("green", 0.5), (last, 3.25)])
        rows += [(name, *scene) for scene in scenes]
    write_table(folder / "videos/labels.csv", rows)
    opened = pipeline.Workspace(folder / "workspace")
    opened.extract(folder / "videos", backbone=tiny_tower)
    return opened, folder / "videos"
