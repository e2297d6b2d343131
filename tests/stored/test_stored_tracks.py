"""The timed text that a release stored opens whole in this one. Never make an archive again."""

import json
import shutil
from pathlib import Path

import pytest

from tests.stored.make_tracks import observed


def recognised_files():
    files = (path for track in ("speech", "text") for path in Path(".pipeline/tracks").glob(f"{track}-*/*"))
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.mark.parametrize("has_manifest", [True, False])
def test_its_tracks_give_the_same_words_and_nothing_is_recognised_again(has_manifest, tmp_path, monkeypatch):
    pytest.importorskip("rapidocr")
    shutil.unpack_archive(Path(__file__).with_name("tracks-v1.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    if not has_manifest:
        shutil.rmtree(".pipeline/manifest")
    before = recognised_files()
    assert observed() == json.loads(Path("expected.json").read_text())
    assert recognised_files() == before and len(before) == 5
