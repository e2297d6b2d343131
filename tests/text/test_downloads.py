import hashlib
import socket
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest

from extractors.backbones import ensure_weights, resolve_recipe
from extractors.errors import DownloadError
from extractors.storage.downloads import Download, cache_folder, downloads_as_tasks, fetch
from tests.support.commands import run_here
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
    assert len(offsets) > 2 and offsets == sorted(set(offsets))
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


def test_a_busy_server_is_asked_again_by_name_and_progress_is_reported(published, monkeypatch):
    agents, heard = [], []

    def busy_at_first(request):
        agents.append(request.headers["User-Agent"])
        return len(agents) == 1 and not request.send_error(503)

    with serve_folder(published, before_answer=busy_at_first) as url:
        monkeypatch.setenv("PIPELINE_MIRROR", url)
        with downloads_as_tasks(lambda *task: heard.append(task) or nullcontext(heard.append)):
            assert fetch(FILE).read_bytes() == CONTENT
    assert [agent.split()[0] for agent in agents] == ["moment-pipeline"] * 2
    assert heard == [("Downloading file.bin", len(CONTENT) / 1e6, "MB"), len(CONTENT) / 1e6]


def test_redirects_may_take_longer_than_a_closed_network_is_given(published, monkeypatch):
    monkeypatch.setattr("extractors.storage.downloads.TIMEOUT_SECONDS", 1)

    def redirect_slowly(request):
        if request.path.count("/hop") == 2:
            return False
        threading.Event().wait(0.6)
        request.send_response(302)
        request.send_header("Location", f"/hop{request.path}")
        request.end_headers()
        return True

    with serve_folder(published, before_answer=redirect_slowly) as url:
        monkeypatch.setenv("PIPELINE_MIRROR", url)
        assert fetch(FILE).read_bytes() == CONTENT


def test_a_host_that_never_answers_is_given_up(published, monkeypatch):
    monkeypatch.setattr("extractors.storage.downloads.TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("PIPELINE_MIRROR", f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(DownloadError, match=r"^Could not download file.bin from 127.0.0.1:\d+: timed out"):
            fetch(FILE)


def test_a_missing_file_is_named_with_the_servers_status(published, monkeypatch):
    (published / "file.bin").unlink()
    with serve_folder(published) as url:
        monkeypatch.setenv("PIPELINE_MIRROR", url)
        with pytest.raises(DownloadError, match="the server answered with status 404"):
            fetch(FILE)


def test_an_existing_cache_is_preferred_to_the_systems_usual_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("PIPELINE_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name, appauthor: Path("Library/Caches", name))
    assert cache_folder() == Path("Library/Caches/moment-pipeline")
    (tmp_path / "moment-pipeline").mkdir()
    assert cache_folder() == tmp_path / "moment-pipeline"


def test_the_download_command_goes_on_after_a_failure_and_its_files_then_need_no_network(published, monkeypatch):
    (published / "X3D_S.pyth").write_bytes(CONTENT)
    with serve_folder(published) as url:
        monkeypatch.setenv("PIPELINE_MIRROR", url)
        result = run_here("download", "840B", "x3d_s", "pixels", "--json", expect=1).json
    assert [one["name"] for one in result["failed"]] == ["840B"]
    path = ensure_weights(resolve_recipe("x3d_s"))
    assert result["ready"] == [{"name": "x3d_s", "path": str(path)}, {"name": "pixels", "path": None}]
