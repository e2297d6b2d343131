import json
import math
import mimetypes
import os
import signal
import socket
import wave
from urllib.parse import urlsplit

import httpx
import pytest

from grounding.annotations import read_annotations
from pipeline import Workspace
from tests.support.commands import TINY, kill_and_see_children_go, run_here, serving, wait_until, write_scenes


@pytest.fixture(scope="module")
def client(library, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write_scenes(folder / "old" / "camera.avi", [("red", 2)], codec="mpeg4")
    arguments = ["--videos", library, "--videos", folder / "old", "--workspace", folder / "workspace"]
    with serving(*arguments) as (_, url), httpx.Client(base_url=url, trust_env=False, timeout=120) as opened:
        yield opened


def video_id(client, name):
    return next(video["id"] for video in client.get("api/videos").json()["videos"] if video["name"].endswith(name))


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "127.0.0.1.evil.example"},
        {"Origin": "http://evil.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
    ids=str,
)
def test_other_sites_are_refused(client, headers):
    assert client.get("api/labels").status_code == 200
    assert client.get("api/labels", headers=headers).status_code == 403


def test_videos_are_served_by_id_with_ranges_and_nothing_else_is(client, library):
    response = client.get(f"api/videos/{video_id(client, 'clip0.mp4')}/file", headers={"Range": "bytes=10-19"})
    assert (response.status_code, response.content) == (206, (library / "clip0.mp4").read_bytes()[10:20])
    for path in ("api/videos/clip0.mp4/file", "api/videos/..%2Fannotations.csv/file", "%2e%2e/server.py"):
        assert client.get(path).status_code == 404
    assert client.post("api/search", json={"query": "red", "run": str(library)}).status_code == 400


def test_what_browsers_cannot_play_gets_a_preview(client):
    response = client.get(f"api/videos/{video_id(client, 'camera.avi')}/file")
    assert response.headers["content-type"] == "video/mp4" and b"avc1" in response.content


def test_a_search_never_starts_extracting(client):
    response = client.post("api/search", json={"query": "red"})
    assert response.status_code == 400 and "Extract them first" in response.json()["detail"]


def test_the_api_documents_itself_without_outside_hosts(client):
    paths = client.get("openapi.json").json()["paths"]
    page = client.get("docs")
    assert "/api/search" in paths and all(path in page.text for path in paths)
    assert "default-src 'self'" in page.headers["content-security-policy"] and "http" not in page.text


def test_a_token_guards_a_server_whose_jobs_end_with_it_and_whose_labels_survive_a_crash(half_extracted, workspace):
    with (
        serving("--videos", half_extracted, "--token", "s3cret/+") as (process, url),
        httpx.Client(base_url=(root := url.partition("?")[0]), trust_env=False, timeout=120) as client,
    ):
        for path in ("", "api/labels", "main.js", "?token=wrong"):
            assert client.get(root + path).status_code == 401
        assert client.get(root + "api/labels", headers={"Authorization": "Bearer s3cret/+"}).status_code == 200
        assert client.get(url, follow_redirects=True).url == root
        assert client.get(root + "api/labels").status_code == 200

        assert client.post("api/job", json={"kind": "extract"}).status_code == 202
        assert client.post("api/job", json={"kind": "train"}).status_code == 400
        client.delete("api/job")
        assert client.get("api/job").json()["state"] == "stopped"
        client.post("api/job", json={"kind": "train"})
        wait_until(lambda: client.get("api/job").json()["state"] == "failed")
        assert "There are no annotations" in client.get("api/job").json()["error"]

        label = {"video": video_id(client, "clip1.mp4"), "start": 1, "end": 2.5, "query": '=SUM(1,"é")'}
        first, second = (client.post("api/labels", json=label | {"start": start}).json() for start in (1, 2))
        as_first_seen = f"api/labels/{first['id']}?revision={first['revision']}"
        assert client.post("api/labels", json=label | {"start": 3}).status_code == 400
        assert client.post("api/labels", json=label | {"query": " "}).status_code == 400
        assert client.put(as_first_seen, json=label | {"end": 4}).json()["id"] == first["id"]
        assert client.put(as_first_seen, json=label).status_code == 409
        assert client.delete(as_first_seen).status_code == 409
        assert client.delete(f"api/labels/{second['id']}").status_code == 204
        assert client.put(f"api/labels/{second['id']}", json=label).status_code == 404
        client.post("api/job", json={"kind": "extract"})
        kill_and_see_children_go(process)
    (row,) = read_annotations(workspace / "labels.csv").rows
    assert (row.video, row.windows, row.query) == (str(half_extracted / "clip1.mp4"), ((1, 4),), label["query"])
    assert "\"'=SUM" in (workspace / "labels.csv").read_text(encoding="utf-8")


def test_labels_follow_a_renamed_video_and_notes_added_by_hand_are_kept(served_here, tmp_path, workspace):
    def label_and_rename(client):
        label = {"video": video_id(client, "old.mp4"), "start": 1, "end": 2, "query": "red"}
        for end in (2, 3):
            client.post("api/labels", json=label | {"end": end})
        assert not list(workspace.glob("labels-*"))
        (workspace / "labels.csv").write_text(edited := f"video,start,end,query,notes\n{video},0,1,red,check this\n")
        video.rename(video.with_name("new.mp4"))
        assert video_id(client, "new.mp4") == label["video"]
        client.post("api/labels", json=label)
        assert [each["name"] for each in client.get("api/labels").json()] == ["new.mp4"] * 2
        assert [path.read_text() for path in workspace.glob("labels-*")] == [edited]
        assert Workspace().labels()[0].extra == (("notes", "check this"),)
        nan = {"content": json.dumps(label | {"start": math.nan}), "headers": {"Content-Type": "application/json"}}
        assert client.post("api/labels", **nan).status_code == 422

    write_scenes(video := tmp_path / "videos" / "old.mp4", [("red", 3)])
    served_here(label_and_rename, "--videos", video.parent)
    run_here("extract", "--backbone", "pixels")
    run_here("clean", "--unused")
    assert "2 pairs in 1 video." in run_here("train", *TINY, "--epochs", 1).err


def test_any_address_but_loopback_gets_a_token(workspace, monkeypatch):
    import socket

    # The server is told of another address, but nothing is ever opened to the network.
    listen = socket.create_server
    monkeypatch.setattr(socket, "create_server", lambda address, family: listen(("127.0.0.1", 0)))
    monkeypatch.setattr("uvicorn.Server.run", lambda server, sockets: None)
    assert "?token=" in run_here("serve", "--host", "0.0.0.0", "--json").json["url"]
    assert "token" not in run_here("serve", "--json").json["url"]


def test_scripts_are_served_as_scripts_whatever_the_system_calls_them(served_here):
    types = []
    mimetypes.add_type("text/plain", ".js")
    served_here(lambda client: types.append(client.get("main.js").headers["content-type"]))
    assert types[0].startswith("text/javascript")


def test_the_health_route_answers(client):
    assert client.get("api/health").json()["status"] == "ok"


def test_only_the_server_chooses_a_large_model_and_says_where_frames_go(served_here):
    def ask(client):
        assert client.get("api/state").json()["frames_go_to"].startswith("large at 127.0.0.1")
        assert client.post("api/search", json={"query": "red", "vlm": "http://127.0.0.1:9/v1"}).status_code == 422

    served_here(ask, "--vlm", "http://127.0.0.1:9/v1", "--vlm-model", "large")


def test_uploads_get_safe_names_replace_nothing_and_outlast_cleaning(served_here, library, workspace, tmp_path):
    def upload(client):
        names = ["../../clip.mp4", "C:\\films\\clip.mp4", ".hidden?.MOV", "con.mp4", "é" * 300 + ".mp4"]
        for content, name in zip(contents, names, strict=True):
            assert client.post("api/videos", params={"name": name}, content=content).json()["is_new"]
        copy = client.post("api/videos", params={"name": "again.mp4"}, content=contents[0]).json()
        assert (copy["is_new"], copy["name"]) == (False, os.path.join("uploads", "clip.mp4"))  # noqa: PTH118
        for name, content in (("notes.txt", b"text"), ("empty.mp4", b""), ("", b"text")):
            assert client.post("api/videos", params={"name": name}, content=content).status_code == 400
        assert len(client.get("api/videos").json()["videos"]) == 5

    contents = [(library / f"clip{number}.mp4").read_bytes() for number in range(5)]
    (tmp_path / "empty").mkdir()
    served_here(upload, "--videos", tmp_path / "empty")
    run_here("clean", "--unused", "--caches")
    names = ["clip.mp4", "clip (2).mp4", "hidden_.MOV", "_con.mp4", "é" * 100 + ".mp4"]
    assert {path.name: path.read_bytes() for path in (workspace / "uploads").iterdir()} == dict(
        zip(names, contents, strict=True)
    )


def test_a_search_looks_only_at_the_files_that_it_returns(served_here, half_extracted, monkeypatch):
    def ask(client):
        def search():
            return client.post("api/search", json={"query": "red", "top": 1})

        (moment,) = [search() for _ in range(3)][-1].json()["moments"]
        seen, stat = set(), os.stat
        with monkeypatch.context() as patch:
            patch.setattr(os, "stat", lambda path, **how: (seen.add(str(path)), stat(path, **how))[1])
            search()
        assert {path for path in seen if path.endswith(".mp4")} == {str(half_extracted / "clip0.mp4")}
        (half_extracted / "clip0.mp4").write_bytes((half_extracted / "clip1.mp4").read_bytes())
        assert search().status_code == 400
        assert client.get(f"api/videos/{moment['video']}/file").status_code == 404

    served_here(ask, "--videos", half_extracted)


def test_linked_folders_are_searched_and_a_broken_link_is_reported_once(served_here, half_extracted, tmp_path):
    def ask(client):
        video = video_id(client, "clip0.mp4")
        assert client.post("api/search", json={"query": "red", "video": video}).json()["moments"][0]["video"] == video
        assert len(client.get("api/videos").json()["unreadable"]) == 1
        version = client.get("api/state").json()["library"]
        client.get("api/videos")
        assert client.get("api/state").json()["library"] == version

    (half_extracted / "linked").symlink_to(elsewhere := tmp_path / "elsewhere")
    elsewhere.mkdir()
    (half_extracted / "clip0.mp4").rename(elsewhere / "clip0.mp4")
    (half_extracted / "broken.mp4").symlink_to(tmp_path / "absent.mp4")
    served_here(ask, "--videos", half_extracted)


def test_an_audio_file_plays_and_waits_to_be_transcribed(served_here, tmp_path):
    def ask(client):
        added = client.post("api/videos", params={"name": "talk.wav"}, content=path.read_bytes()).json()
        library = client.get("api/videos").json()
        assert library["unsearched_sound"] == 1 and "transcribed" in library["videos"][0]["reason"]
        assert client.get(f"api/videos/{added['id']}/file").content == path.read_bytes()
        label = {"video": added["id"], "start": 1, "end": 9, "query": "silence"}
        assert client.post("api/labels", json=label).json()["end"] == 2

    with wave.open(str(path := tmp_path / "talk.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(2 * 2 * 8000))
    served_here(ask)


def test_a_name_that_is_not_unicode_is_shown(served_here, library, tmp_path):
    def ask(client):
        listed = client.get("api/videos").json()
        assert (listed["videos"][0]["name"], listed["unreadable"][0]["video"]) == ("caf?.mp4", "vid?.mp4")
        assert client.get(f"api/videos/{listed['videos'][0]['id']}/transcript").json() == []
        assert "caf?.mp4" in client.post("api/search", json={"query": "red"}).json()["detail"]

    (folder := tmp_path / "videos").mkdir()
    try:
        (folder / "caf\udce9.mp4").write_bytes((library / "clip0.mp4").read_bytes())
        (folder / "vid\udce9.mp4").touch()
    except (OSError, UnicodeError):
        pytest.skip("needs a file system that takes any bytes in a name")
    served_here(ask, "--videos", folder)


def test_ctrl_c_during_a_request_ends_the_server_quietly(workspace):
    with socket.socket() as stalled, serving() as (server, url):
        stalled.connect(("127.0.0.1", urlsplit(url).port))
        headers = "Host: localhost\r\nContent-Type: application/json\r\nContent-Length: 99\r\nExpect: 100-continue"
        stalled.sendall(f"POST /api/search HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert b"100 Continue" in stalled.recv(99)
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == 0 and server.stderr.read().count("ERROR") == 0
