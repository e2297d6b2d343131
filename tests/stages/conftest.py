import shutil

import pytest

from tests.support.commands import TINY, run, run_here, write_library
from tests.support.weights import make_image_text_folder


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """Eight videos with annotations.csv. Tests that change them take `videos`."""
    folder = tmp_path_factory.mktemp("library")
    write_library(folder)
    return folder


@pytest.fixture
def videos(library, tmp_path):
    return shutil.copytree(library, tmp_path / "videos")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The empty workspace that commands use unless told otherwise."""
    monkeypatch.setenv("PIPELINE_WORKSPACE", str(tmp_path / "workspace"))
    return tmp_path / "workspace"


@pytest.fixture(scope="session")
def reference(library, tmp_path_factory):
    """The library's features, as one undisturbed process extracts them."""
    folder = tmp_path_factory.mktemp("reference") / "workspace"
    run("extract", "--videos", library, "--backbone", "pixels", "--workspace", folder)
    return folder


@pytest.fixture
def extracted(reference, workspace):
    return shutil.copytree(reference, workspace)


@pytest.fixture(scope="session")
def trained_once(reference, tmp_path_factory):
    folder = shutil.copytree(reference, tmp_path_factory.mktemp("trained") / "workspace")
    learnable = ["--epochs", 80, "--set", "width=32", "--set", "validate_every=20", "--set", "learning_rate=0.005"]
    run_here("train", *TINY, *learnable, "--run", "run", "--workspace", folder)
    return folder


@pytest.fixture
def trained(trained_once, workspace):
    return shutil.copytree(trained_once, workspace)


@pytest.fixture(scope="session")
def tiny_tower(tmp_path_factory):
    """The name of a backbone with a text tower and random weights: good for plumbing, and for nothing else."""
    return f"hf:{make_image_text_folder(tmp_path_factory.mktemp('tower'))}"
