import hashlib

import pytest

from extractors.downloads import Download, cache_folder, fetch
from extractors.errors import DownloadError
from tests.support.mirror import serve_folder

CONTENT = bytes(range(256)) * 400
FILE = Download("file.bin", (), hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def published(tmp_path, monkeypatch):
    monkeypatch.setenv("PIPELINE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "file.bin").write_bytes(CONTENT)
    return tmp_path


def test_a_dropped_connection_is_resumed_and_the_file_then_needs_no_network(published, monkeypatch):
    offsets = []
    with serve_folder(published, bytes_per_connection=40_000, offsets=offsets) as url:
        monkeypatch.setenv("PIPELINE_MIRROR", url)
        assert fetch(FILE).read_bytes() == CONTENT
    assert offsets == [0, 40_000, 80_000]
    assert fetch(FILE).read_bytes() == CONTENT


def test_a_wrong_file_is_refused_and_not_kept(published, monkeypatch):
    (published / "file.bin").write_bytes(CONTENT[::-1])
    with serve_folder(published) as url:
        monkeypatch.setenv("PIPELINE_MIRROR", url)
        with pytest.raises(DownloadError, match="arrived damaged"):
            fetch(FILE)
    assert [path.name for path in (cache_folder() / "downloads").iterdir() if path.suffix != ".lock"] == []


@pytest.mark.parametrize("name", ["file.bin", "file.bin.part"])
def test_damage_in_the_cache_is_fetched_again(published, monkeypatch, name):
    (cache_folder() / "downloads").mkdir(parents=True)
    (cache_folder() / "downloads" / name).write_bytes(b"rubbish")
    with serve_folder(published) as url:
        monkeypatch.setenv("PIPELINE_MIRROR", url)
        assert fetch(FILE).read_bytes() == CONTENT


def test_without_a_mirror_the_next_address_is_tried(published, monkeypatch):
    monkeypatch.delenv("PIPELINE_MIRROR")
    with serve_folder(published) as url:
        assert fetch(Download(FILE.name, (f"{url}/gone", f"{url}/file.bin"), FILE.sha256)).read_bytes() == CONTENT
