import shutil

import pytest

import pipeline
from tests.codes.test_learning_codes import QUICK, imported, table


@pytest.fixture(scope="package")
def _trained_once(tmp_path_factory):
    workspace = imported(folder := tmp_path_factory.mktemp("trained"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pipeline._workspace.draw_learning_curves", lambda run: None)
        workspace.train(table(folder, "ab"), set=QUICK | {"folds": 0})
    return folder


@pytest.fixture
def trained(_trained_once, tmp_path, monkeypatch, no_curves):
    """The commands' workspace, with a run that learnt the videos a and b. The current folder is the one around it."""
    shutil.copytree(_trained_once, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIPELINE_WORKSPACE", str(tmp_path / "workspace"))
    return pipeline.Workspace()
