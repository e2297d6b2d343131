import shutil

import pytest

from tests.support.commands import run_here


@pytest.fixture
def half_extracted(library, tiny_tower, workspace, tmp_path):
    """A copy of the library, of which one video has features."""
    videos = shutil.copytree(library, tmp_path / "videos", ignore=shutil.ignore_patterns("*.csv"))
    run_here("extract", "--videos", videos / "clip0.mp4", "--backbone", tiny_tower)
    return videos
