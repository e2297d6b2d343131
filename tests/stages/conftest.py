import shutil

import pytest

from tests.support.commands import TINY, run, run_here


@pytest.fixture
def videos(library, tmp_path):
    return shutil.copytree(library, tmp_path / "videos")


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
