import shutil
import sys

import numpy as np
import pytest

from extractors.video.spares import SPARES
from grounding.moments import Moment
from pipeline._output.exports import write_export
from tests.support.commands import obey_permissions, run, run_here, write_scenes
from tests.support.videos import write_video
from tests.tracks.test_subtitle_files import srt
from workflows.extraction.tracks import ensure_tracks, is_audio_only, unsearched_sound
from workflows.library.library import Library
from workflows.library.scan import identify
from workflows.retrieval.results import Match
from workflows.workspace.context import Context
from workflows.workspace.folder import WorkspaceFolder


@pytest.fixture
def talk(tmp_path):
    write_scenes(tmp_path / "videos/talk.mp4", [("red", 3), ("blue", 3)])
    (tmp_path / "videos/talk.srt").write_text(srt("one", "two"))
    return tmp_path / "videos/talk.mp4"


def words(texts):
    return [" ".join(cue.text for cue in cues) for cues in texts]


def tracks_status():
    return {own["id"]: own for own in run_here("status", "--json").json["tracks"]}


def test_a_changed_file_is_noticed_and_a_broken_one_costs_only_itself(talk, read, messages):
    assert words(read(talk, may_extract=False)) == ["one two"]
    talk.with_suffix(".srt").write_text(srt("uno", "due"))
    assert tracks_status()["subtitles"]["stale"] == 1
    talk.with_suffix(".de.vtt").write_text("<html>Not found</html>")
    talk.with_suffix(".fr.srt").write_text(srt("un", "deux"))
    assert words(read(talk)) == ["uno due", "un deux"]
    assert [line for line in messages.lines if "talk.de.vtt: It holds no subtitles" in line]
    status = tracks_status()["subtitles"]
    assert (status["done"], status["stale"], len(status["failed"])) == (1, 0, 1)
    talk.with_suffix(".de.vtt").write_text(srt("eins"))
    talk.with_suffix(".srt").unlink()
    assert words(read(talk)) == ["eins", "un deux"]


def test_times_are_fitted_to_the_video(talk, read, messages):
    talk.with_suffix(".srt").write_text("1\n01:00:04,000 --> 01:00:09,000\nfrom an editor's timeline\n")
    assert [(cue.start_seconds, cue.end_seconds) for cue in read(talk)[0]] == [(4, 6)]
    talk.with_suffix(".srt").write_text("1\n00:10:04,000 --> 00:10:09,000\nanother video's\n")
    assert read(talk) == []
    assert "after the end of the video" in messages.lines[-1]


def test_exported_moments_are_not_subtitles(talk, read):
    write_export(
        [Match(video=str(talk), query="a red screen", moment=Moment(0, 3, 0.9, "speech", "one"))],
        talk.with_suffix(".vtt"),
    )
    assert words(read(talk)) == ["one two"]


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mov_text"), ("a.mkv", "ass")])
def test_embedded_subtitles_are_on_the_pictures_clock(talk, read, ffmpeg, tmp_path, name, codec):
    (tmp_path / "late.srt").write_text("1\n00:00:03,000 --> 00:00:04,500\n<i>Well</i>, it is\nFriday\n")
    late_picture = ["-itsoffset", 2, "-i", talk]
    video = ffmpeg(*late_picture, "-i", tmp_path / "late.srt", "-c:v", "copy", "-c:s", codec, tmp_path / name)
    ((cue,),) = read(video)
    assert (cue.start_seconds, cue.end_seconds, cue.text) == (1, 2.5, "Well, it is Friday")


def test_a_warm_library_opens_no_file_and_starts_no_process(talk, workspace):
    def ensure():
        context = Context(WorkspaceFolder())
        videos, _ = Library(context).add([talk.parent])
        if spare := SPARES.take():
            spare.kill()
        events.clear()
        return ensure_tracks(context, videos, ["speech", "text"], ["speech"])[0]

    write_scenes(talk.with_name("silent.mp4"), [("green", 2)])
    events, watched = [], {"open", "subprocess.Popen"}
    sys.addaudithook(lambda event, arguments: event in watched and events.append(str(arguments[0])))
    try:
        cold = ensure()
        assert sys.executable in events and str(talk.with_suffix(".srt")) in events
        assert ensure() == cold and len(cold) == 1
        assert [event for event in events if "choices" not in event] == []
    finally:
        watched.clear()


def test_tracks_outlast_the_manifest_the_video_and_damage(talk, read, workspace):
    read(talk)
    (stored,) = (workspace / "tracks/sidecars").iterdir()
    stored.write_text(stored.read_text().replace("two", "twe"))
    shutil.rmtree(workspace / "manifest")
    assert words(read(talk)) == ["one two"]
    context = Context(WorkspaceFolder())
    (video,), _ = Library(context).add([talk.parent])
    shutil.rmtree(talk.parent)
    (file,) = ensure_tracks(context, [type(video)(video.path, video.id)], ["speech"], ["speech"])[0][video.id]
    assert words([file.load().cues]) == ["one two"]


@pytest.mark.skipif(sys.platform != "linux", reason="drops a capability of Linux")
def test_a_read_only_workspace_still_reads_subtitles_and_listens(talk, workspace):
    hum = write_video(talk.with_name("hum.mp4"), sound=lambda times: 0.1 * np.sin(900 * times))
    WorkspaceFolder().create()
    workspace.chmod(0o555)
    try:
        cues = run("transcript", talk, "--json", preexec_fn=obey_permissions).json["cues"]
        heard = run("transcript", hum, preexec_fn=obey_permissions)
    finally:
        workspace.chmod(0o755)
    assert [cue["text"] for cue in cues] == ["one", "two"]
    assert "read-only" in heard.err and "has no speech" in heard.err
    assert not (workspace / "tracks").exists()


def test_audio_files_join_with_speech_and_clean_removes_what_has_gone(talk, workspace, ffmpeg):
    tone = ffmpeg("-f", "lavfi", "-i", "sine=d=3", talk.with_name("tone.mp3"))
    first = run_here("extract", "--videos", talk.parent, "--backbone", "pixels", "--json")
    assert "Passed over 1 file without a video's suffix: tone.mp3" in first.err
    assert first.json["tracks"] == {"subtitles": 1}
    context = Context(WorkspaceFolder())
    videos, _ = identify(context.workspace, [str(talk), str(tone)])
    assert unsearched_sound(context, videos) == videos[1:]
    assert [is_audio_only(context, video) for video in videos] == [False, True]

    second = run_here("extract", "--speech", "--json").json
    assert (second["cached"], second["failed"], second["tracks"]) == (1, [], {"subtitles": 1, "recognised": 0})
    assert unsearched_sound(context, videos) == []
    assert run_here("status", "--json").json["features"][0]["missing"] == 0
    ((heard, status),) = [(id_, own) for id_, own in tracks_status().items() if own["source"] == "recognised"]
    assert (status["done"], status["with_words"], status["missing"]) == (1, 0, 0)

    assert run_here("clean", "--unused", "--json").json["removed"] == []
    run_here("clean", "--features", heard)
    assert tracks_status()[heard]["missing"] == 1
    tone.unlink()
    talk.with_suffix(".srt").unlink()
    run_here("clean", "--unused")
    assert [path.stem for path in workspace.glob("tracks/*/*")] == [videos[0].id]
