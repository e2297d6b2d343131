"""Ordinary files that are easy to misread, each with its right result."""

import shutil
import subprocess
import tarfile
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import av
import numpy as np
import pytest

from extractors.timed_text.subtitles import read_subtitle_file
from extractors.video import DecoderProcess
from tests.support.commands import run_here, write_table
from tests.support.videos import write_video

FERRY = ["The ferry leaves at noon.", "Buy the tickets on board."]


@pytest.fixture
def bad(shared_data, workspace):
    return shared_data / "bad-inputs"


def said(video):
    return [cue["text"] for cue in run_here("transcript", video, "--json").json["cues"]]


def loudness(path):
    """Of the first track, which is the one that a player plays."""
    with av.open(path) as container:
        return np.concatenate([frame.to_ndarray() for frame in container.decode(audio=0)], axis=1).std()


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("nomillis.mp4", FERRY),
        ("meeting.mp4", FERRY),
        ("karaoke.mp4", ["The ferry leaves at noon", "Harbour office"]),
        ("drone.mp4", []),
        ("pause.ts", ["The van drives off."]),
        (
            "timeintext.mp4",
            [
                *("Skip from 00:00:15,000 to 00:00:18,000 for the summary.", "The winning number is"),
                *("4711", "The year was 1969"),
            ],
        ),
    ],
)
def test_subtitles(bad, name, texts):
    assert said(bad / name) == texts


def test_brackets_and_backslashes_stay_as_written_also_in_a_stream(bad, tmp_path):
    written = (bad / "lessthan.srt").read_text().splitlines()[2::4]
    assert [line.text for line in read_subtitle_file(bad / "lessthan.srt")] == written and "C:\\new" in written[2]
    if shutil.which("ffmpeg"):
        inputs = ["-i", bad / "lessthan.mp4", "-i", bad / "lessthan.srt"]
        subprocess.run(["ffmpeg", "-v", "error", *inputs, "-c", "copy", tmp_path / "a.mkv"], check=True)
        assert said(tmp_path / "a.mkv") == written


@pytest.mark.parametrize("name", ["antiphase.mp4", "twotracks.mkv"])
def test_the_voice_reaches_the_recogniser(bad, name):
    with DecoderProcess() as decoder:
        assert np.concatenate(list(decoder.read_sound(bad / name, 3))).std() > 0.03


@pytest.mark.slow
@pytest.mark.parametrize("name", ["antiphase.mp4", "twotracks.mkv"])
def test_the_voice_is_heard(bad, whisper, name):
    assert said(bad / name) == ["The meeting is on Friday in the main hall."]


def test_a_clip_keeps_the_second_tracks_voice(bad, tmp_path):
    run_here("cut", bad / "tt.csv", "--clip", tmp_path / "mixed.mp4")
    assert loudness(tmp_path / "mixed.mp4") > 0.01
    run_here("cut", bad / "tt.csv", "--clip", tmp_path / "copy.mkv", "--copy")
    with DecoderProcess() as decoder:
        assert np.concatenate(list(decoder.read_sound(tmp_path / "copy.mkv", 3))).std() > 0.01


def test_another_language_is_not_mixed_in(ffmpeg, tmp_path):
    silent = write_video(tmp_path / "a.mp4", 1, sound=np.zeros_like)
    tone = ["-f", "lavfi", "-i", "sine=d=1", "-map", 0, "-map", 1, "-c:a", "aac", "-metadata:s:a:1", "language=deu"]
    with DecoderProcess() as decoder:
        assert not np.concatenate(list(decoder.read_sound(ffmpeg("-i", silent, *tone, tmp_path / "b.mkv"), 1))).any()


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_copy_keeps_the_shape_that_its_container_states(bad, tmp_path, suffix):
    run_here("cut", bad / "asp.csv", "--clip", tmp_path / f"a{suffix}", "--copy")
    with av.open(tmp_path / f"a{suffix}") as container:
        assert container.streams.video[0].sample_aspect_ratio * Fraction(96, 72) == Fraction(16, 9)
        assert len(list(container.decode(video=0))) > 1


def test_a_crop_in_the_stream_is_applied(bad, tmp_path):
    import pipeline

    run_here("cut", bad / "crophd.csv", "--clip", tmp_path / "a.mp4")
    with av.open(tmp_path / "a.mp4") as container:
        pixels = next(container.decode(video=0)).to_ndarray(format="rgb24")
    assert pixels.shape == (1080, 1440, 3) and pixels[..., 0].max() < 20
    cells = pipeline.Workspace().features(bad / "crophd.mp4", features="pixels").rows.reshape(-1, 64, 3)
    assert len(np.unique(cells.round(2))) <= 3


def test_a_drop_out_keeps_its_time(bad, tmp_path):
    run_here("cut", bad / "pause.csv", "--export", tmp_path / "a.csv")
    assert ",126" in (tmp_path / "a.csv").read_text()
    with DecoderProcess() as decoder:
        assert decoder.probe(bad / "pause.ts").duration_seconds == pytest.approx(130, abs=0.1)


def test_a_nas_has_only_its_users_videos(bad, tmp_path):
    with tarfile.open(bad / "nas.tgz") as archive:
        archive.extractall(tmp_path, filter="data")
    write_table(tmp_path / "nas/lib/annotations.csv", [])
    outcome = run_here("extract", "--videos", tmp_path / "nas/lib", "--backbone", "pixels", "--json")
    assert outcome.json["extracted"] == 2 and "Passed over" not in outcome.err


def test_a_workbooks_time_that_fits_as_hours_too_is_refused(bad, tmp_path):
    error = run_here("cut", bad / "hours.xlsx", "--export", tmp_path / "a.csv", expect=2).err
    assert "may be minutes and seconds or, as Excel stores it, hours and minutes" in " ".join(error.split())
    write_video(tmp_path / "longrec.mp4", times=[0, 200], fps=1)
    run_here("cut", shutil.copy(bad / "hours.xlsx", tmp_path), "--export", tmp_path / "a.csv")
    assert ",83" in (tmp_path / "a.csv").read_text()


@pytest.mark.parametrize(
    ("name", "in_final_cut", "elsewhere"),
    [
        ("sony_like.mov", 0, "05:23:14:18"),
        ("fcc24df.mov", 70_560, "19:36:00:00"),
        ("recorder.wav", 36_000, "10:00:00:00"),
    ],
)
def test_start_timecodes(bad, tmp_path, name, in_final_cut, elsewhere):
    table = write_table(tmp_path / "a.csv", [(bad / name, 0, 0.2, "a sound")])
    for suffix in (".fcpxml", ".xml"):
        run_here("cut", table, "--export", Path(tmp_path / f"a{suffix}"))
    assert Fraction(ElementTree.parse(tmp_path / "a.fcpxml").find(".//asset").get("start")[:-1]) == in_final_cut
    assert ElementTree.parse(tmp_path / "a.xml").findtext(".//file/timecode/string") == elsewhere
