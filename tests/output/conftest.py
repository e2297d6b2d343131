import pytest

from pipeline import Workspace


@pytest.fixture
def save(tmp_path):
    """Writes matches as every caller does, and returns the files."""
    return Workspace(tmp_path / "workspace").save
