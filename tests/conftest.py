import os
import signal
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from extractors.video.spares import SPARES
from tests.support.commands import write_library
from tests.support.weights import make_image_text_folder

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_configure(config):
    # A shell ignores Ctrl-C in a background job, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The workers fill the cores already, and threads that wait for each other would spin. They inherit this.
    if config.getoption("numprocesses", None):
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.fixture(scope="session")
def shared_data():
    """Real videos and labels. They belong to other people, so they lie beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real videos and labels in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session", autouse=True)
def _isolated_environment(tmp_path_factory):
    """No test reads the user's workspace or downloads, and a download that a test didn't serve fails on loopback."""
    os.environ.pop("PIPELINE_WORKSPACE", None)
    # One for all of pytest-xdist's workers, so that sentences are encoded once.
    base = tmp_path_factory.getbasetemp()
    os.environ["PIPELINE_CACHE"] = str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache")
    os.environ["PIPELINE_MIRROR"] = "http://127.0.0.1:9"


@pytest.fixture(scope="module", autouse=True)
def _one_decoding_process(request):
    """As within a command, since starting one takes longer than most tests. Those of decoding count the processes."""
    with nullcontext() if request.path.parent.name in ("video", "backbones") else SPARES.kept():
        yield


@pytest.fixture(scope="session")
def siglip2():
    """The real model's recipe and folder."""
    from extractors.backbones import ensure_weights, resolve_recipe
    from extractors.errors import DownloadError

    try:
        return resolve_recipe("siglip2"), ensure_weights(resolve_recipe("siglip2"))
    except DownloadError as error:
        pytest.skip(f"needs the model hub: {error.reason}")


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """Eight videos with annotations.csv. Tests that change them take `videos`."""
    folder = tmp_path_factory.mktemp("library")
    write_library(folder)
    return folder


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The empty workspace that commands use unless told otherwise."""
    monkeypatch.setenv("PIPELINE_WORKSPACE", str(tmp_path / "workspace"))
    return tmp_path / "workspace"


@pytest.fixture
def no_curves(monkeypatch):
    """Drawing a run's learning curves takes longer than training a tiny model."""
    monkeypatch.setattr("pipeline._workspace.draw_learning_curves", lambda run: None)


@pytest.fixture(scope="session")
def tiny_tower(tmp_path_factory):
    """The name of a backbone with a text encoder and random weights: good for plumbing, and for nothing else."""
    return f"hf:{make_image_text_folder(tmp_path_factory.mktemp('tower'))}"
