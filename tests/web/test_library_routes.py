"""What the page is told of files that are damaged, copied, renamed, unplugged or uploaded by mistake."""

import io
import shutil

import av
import pytest
from PIL import Image

from pipeline import Workspace
from pipeline._web.exports import Exports
from tests.support.commands import run_here
from tests.support.videos import write_video
from tests.web.conftest import SUBTITLES
from workflows.extraction.picture import PictureJob


@pytest.fixture
def videos(library, tmp_path):
    (folder := tmp_path / "videos").mkdir()
    for name in ("clip0.mp4", "clip1.mp4"):
        shutil.copy(library / name, folder)
    return folder


def listed(client):
    return {video["name"]: video for video in client.get("api/videos").json()["videos"]}


def test_a_truncated_video_says_so_and_its_clip_is_as_long_as_its_name(served_here, tmp_path, tiny_tower):
    def ask(client):
        (video,) = listed(client).values()
        assert video["state"] == "ready" and "truncated" in video["warning"]
        moment = {"video": video["id"], "start": 1, "end": 9}
        export = client.post("api/exports", json={"moments": [moment], "format": "clips"}).json()
        named_end = float(export["name"].rpartition("-")[2].removesuffix("s.mp4"))
        with av.open(io.BytesIO(client.get(f"api/exports/{export['id']}").content)) as clip:
            assert clip.duration / av.time_base == pytest.approx(named_end - 1, abs=0.25) and named_end < 8

    content = (path := write_video(tmp_path / "videos/cut.mkv", 10, options={"g": "10"})).read_bytes()
    path.write_bytes(content[: len(content) // 2])
    run_here("extract", "--videos", path.parent, "--backbone", tiny_tower)
    served_here(ask)


def test_a_video_that_is_renamed_during_extraction_waits_for_the_next(videos, workspace, tiny_tower, monkeypatch):
    prepare = PictureJob.prepare_store
    with monkeypatch.context() as patch:
        renaming = lambda job: ((videos / "clip1.mp4").rename(videos / "new.mp4"), prepare(job))  # noqa: E731
        patch.setattr(PictureJob, "prepare_store", renaming)
        assert len(Workspace().extract(videos, backbone=tiny_tower).failed) == 1
    assert {video.name: video.state for video in Workspace().videos().videos} == {
        "clip0.mp4": "ready",
        "new.mp4": "waiting",
    }
    assert Workspace().extract().extracted == 1


def test_a_copy_hides_nothing_and_an_unplugged_folder_is_named(served_here, videos, tiny_tower):
    def ask(client):
        for name in ("a copy.mp4", "the copy.mp4"):
            shutil.copy(videos / "clip0.mp4", videos / name)
        assert {name: video["copies"] for name, video in listed(client).items()} == {
            "clip0.mp4": ["a copy.mp4", "the copy.mp4"],
            "clip1.mp4": [],
        }
        (videos / "the copy.srt").write_text(SUBTITLES)
        said = client.post("api/search", json={"query": '"moved to Friday"', "by": ["speech"]}).json()["moments"]
        assert said[0]["name"] == "the copy.mp4"
        away = videos.rename(videos.with_name("away"))
        for _ in ("missing", "an empty mount point"):
            assert [each["path"] for each in client.get("api/videos").json()["unreachable"]] == [str(videos)]
            assert str(videos) in client.post("api/search", json={"query": "red"}).json()["detail"]
            videos.mkdir(exist_ok=True)
        away.replace(videos)
        assert client.get("api/videos").json()["unreachable"] == [] and len(listed(client)) == 2

    run_here("extract", "--videos", videos, "--backbone", tiny_tower)
    served_here(ask)


def test_an_export_shows_progress_and_names_what_it_leaves_out(served_here, videos, monkeypatch):
    def ask(client):
        moments = [{"video": each["id"], "name": name, "start": 1, "end": 2} for name, each in listed(client).items()]
        (videos / "clip0.mp4").unlink()
        export = client.post("api/exports", json={"moments": [*moments, moments[1]], "format": "clips"}).json()
        assert export["notes"] == ["clip0.mp4 at 0:01.0 is left out. Its file has changed or gone."]
        assert [each.share_done for each in seen if each] == [0, 0.5, 1] and seen[-1] is None
        assert (
            "clip0.mp4" in client.post("api/exports", json={"moments": moments[:1], "format": "csv"}).json()["detail"]
        )

    seen = []
    monkeypatch.setattr(Exports, "activity", property(lambda _: None, lambda _, now: seen.append(now)), raising=False)
    served_here(ask, "--videos", videos)


def test_only_uploads_take_subtitles_and_can_be_removed(served_here, videos, library, workspace):
    def ask(client):
        def subtitle(video, ending, text=SUBTITLES):
            return client.post(f"api/videos/{video}/subtitles", params={"ending": ending}, content=text).status_code

        sent = client.post("api/videos?name=talk.mp4", content=(library / "clip2.mp4").read_bytes()).json()["id"]
        assert subtitle(sent, ".en.srt") == subtitle(sent, ".en.srt") == 201
        assert "Friday" in client.get(f"api/videos/{sent}/transcript").text
        assert {subtitle(sent, ending, "other") for ending in (".en.srt", ".exe", "2.srt", "/../a.srt")} == {400}
        assert subtitle(listed(client)["clip0.mp4"]["id"], ".srt") == 400
        for name in ("clip0.mp4", "workspace.json", "..%5Cworkspace.json"):
            assert client.delete(f"api/uploads/{name}").status_code == 400
        assert sorted(path.name for path in (workspace / "uploads").iterdir()) == ["talk.en.srt", "talk.mp4"]
        assert client.delete("api/uploads/talk.mp4").status_code == 204
        assert not list((workspace / "uploads").iterdir()) and list(listed(client)) == ["clip0.mp4", "clip1.mp4"]
        assert client.get("api/videos").json()["unreachable"] == []

    served_here(ask, "--videos", videos)


def test_a_playable_picture_is_not_encoded_again_and_a_strip_is_a_picture(served_here, tmp_path, tiny_tower):
    def packets(file):
        with av.open(file) as container:
            return [bytes(packet) for packet in container.demux(video=0)]

    def ask(client):
        served = client.get(f"api/videos/{listed(client)['film.mkv']['id']}/file")
        assert served.headers["content-type"] == "video/mp4" and packets(io.BytesIO(served.content)) == packets(path)
        for size in ((3000, 2), (1, 60_000)):
            Image.new("RGB", size, "red").save(strip := io.BytesIO(), "PNG")
            picture = client.post("api/pictures", content=strip.getvalue()).json()["id"]
            assert client.post("api/search", json={"image": picture}).json()["moments"]

    path = write_video(tmp_path / "videos/film.mkv", 2)
    run_here("extract", "--videos", path.parent, "--backbone", tiny_tower)
    served_here(ask)
