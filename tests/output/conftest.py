import pytest

from extractors.video.spares import SPARES
from pipeline import Workspace


@pytest.fixture(scope="module", autouse=True)
def _one_decoding_process():
    """As within a command. Starting one takes longer than most of these tests."""
    with SPARES.kept():
        yield


@pytest.fixture
def save(tmp_path):
    """Writes matches as every caller does, and returns the files."""
    return Workspace(tmp_path / "workspace").save
