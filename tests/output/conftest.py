import pytest

from pipeline import Workspace
from pipeline._output.files import OutputFiles


@pytest.fixture
def save(tmp_path):
    """Writes matches as every caller does, and returns the files."""
    context = Workspace(tmp_path / "workspace").context
    return lambda matches, **outputs: OutputFiles(**outputs).write(context, matches)
