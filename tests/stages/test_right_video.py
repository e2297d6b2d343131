"""A name means only its own video, and nothing stale or unread passes for a result."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pipeline
from extractors.errors import DownloadError
from extractors.timed_text.lines import Line
from extractors.video import DecoderProcess
from tests.support.commands import TINY, feature_files, run_here, write_scenes, write_table
from tests.support.videos import write_video
from tests.tracks.test_subtitle_files import srt
from workflows.features.store import feature_sets
from workflows.library.names import match_names
from workflows.retrieval.calibration import constants_path
from workflows.workspace.artifacts import READING
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.videos import VideoFile


@pytest.fixture
def words_only(monkeypatch):
    """The sentence encoder can't be downloaded. Returns a list with an item for each try."""
    tries = []

    def fail(name):
        tries.append(1)
        raise DownloadError("No network.")

    monkeypatch.setattr("workflows.retrieval.texts.SentenceEncoder", fail)
    return tries


@pytest.fixture
def heard(monkeypatch):
    """In place of Whisper. Returns the language that each video was heard in."""
    languages = []
    monkeypatch.setattr("workflows.extraction.tracks.speech.language_code", str)
    monkeypatch.setattr(
        "extractors.timed_text.speech.SpeechRecogniser.read",
        lambda self, *_: languages.append(self._language) or [Line(0, 1, "good morning")],
    )
    return languages


@pytest.mark.parametrize(
    ("name", "matches"),
    [
        *[(name, True) for name in ("day1/my clip (1).mp4", "my_clip_1.mp4", "D:\\study\\day1\\my clip (1).mp4")],
        *[(f"{folder}/my clip (1).mp4", False) for folder in ("day2", "old/day1", "D:/study/day2", "ROOT/day2")],
    ],
)
def test_a_path_that_disagrees_is_no_match(tmp_path, name, matches):
    video, name = VideoFile(str(tmp_path / "day1/my clip (1).mp4"), "id"), name.replace("ROOT", str(tmp_path))
    assert bool(match_names([name], [video], roots=[tmp_path])) == matches


def test_a_label_of_a_missing_video_is_not_put_on_its_namesake(tmp_path, workspace):
    write_scenes(tmp_path / "day1/clip.mp4", [("red", 2)])
    run_here("extract", "--videos", tmp_path / "day1", "--backbone", "pixels")
    for name in ("day2/clip.mp4", tmp_path / "day2/clip.mp4"):
        table = write_table(tmp_path / "labels.csv", [(name, 0, 1, "a red screen")])
        assert "there is no video" in run_here("cut", table, "--export", tmp_path / "cut.csv", expect=2).err
    assert "clip.mp4" in run_here("train", *TINY, "--annotations", table, expect=2).err


def test_copies_keep_their_own_subtitles(tmp_path, workspace, words_only):
    write_scenes(tmp_path / "v/a/clip.mp4", [("red", 3)])
    shutil.copytree(tmp_path / "v/a", tmp_path / "v/b")
    for folder, text in {"a": "the ferry leaves", "b": "the giraffe eats"}.items():
        (tmp_path / f"v/{folder}/clip.srt").write_text(srt(text))
    for folder, word in {"a": "ferry", "b": "giraffe"}.items():
        (match,) = pipeline.Workspace().search(word, videos=tmp_path / "v", by="speech").matches
        assert Path(match.video).parent.name == folder
    assert [own["stale"] for own in pipeline.Workspace().status().tracks] == [0]


def test_other_rows_get_another_fingerprint(tmp_path, workspace, monkeypatch):
    def extracted():
        for path in feature_files(workspace):
            path.unlink()
        pipeline.Workspace().extract(tmp_path / "a.mp4", backbone="pixels")
        return [stored.fingerprint for stored in feature_sets(WorkspaceFolder())[0].stored().values()]

    write_scenes(tmp_path / "a.mp4", [("red", 2)])
    assert (first := extracted()) == extracted()
    monkeypatch.setattr("workflows.extraction.picture.check_finite", lambda rows, *_: rows.fill(0.5))
    assert extracted() != first


def test_only_what_an_earlier_release_misread_is_made_again(shared_data, tmp_path, workspace, heard, monkeypatch):
    write_video(tmp_path / "v/plain.mp4", 2, sound=np.zeros_like)
    for name in ("crophd.mp4", "twotracks.mkv", "pause.ts"):
        shutil.copy(shared_data / "bad-inputs" / name, tmp_path / "v")
    with monkeypatch.context() as earlier:
        earlier.setitem(READING, "reading", "1")
        pipeline.Workspace().extract(tmp_path / "v", backbone="pixels", speech=True)
        (features,) = feature_sets(WorkspaceFolder())
        (paused,) = (stored for stored in features.stored().values() if stored.video.endswith(".ts"))
        short = features.load(paused.key)
        wrong = type(paused)(**vars(paused) | {"duration_seconds": 10.0, "row_count": 10})
        features.write(wrong, short.rows[:10], short.spans_seconds[:10], {})
    heard.clear()
    assert (pipeline.Workspace().extract().extracted, len(heard)) == (2, 1)
    assert len(pipeline.Workspace().features(tmp_path / "v/pause.ts").rows) == 130
    monkeypatch.delattr(DecoderProcess, "ask")
    assert (pipeline.Workspace().extract().extracted, len(heard)) == (0, 1)


def test_a_questions_language_is_not_a_setting(tmp_path, workspace, heard, words_only):
    write_video(tmp_path / "v/a.mp4", 1, sound=np.zeros_like)
    other = write_video(tmp_path / "other.mp4", 2, sound=np.zeros_like)
    run_here("extract", "--videos", tmp_path / "v", "--backbone", "pixels", "--speech")
    run_here("localize", other, "good morning", "--by", "speech", "--language", "de")
    run_here("transcript", other, "--language", "fr")
    run_here("extract")
    assert heard == [None, "de", "fr"]


def test_a_speech_model_that_cannot_be_had_is_not_remembered(tmp_path, workspace, monkeypatch):
    def fail(*_, **__):
        raise DownloadError("Could not download it.")

    monkeypatch.setattr("extractors.timed_text.whisper_models.model_folder", fail)
    video = write_video(tmp_path / "a.mp4", 1)
    run_here("extract", "--videos", video, "--backbone", "pixels", "--speech", "--speech-model", "smal", expect=1)
    assert not (workspace / "choices/tracks.json").exists()


def test_a_video_that_was_never_read_is_not_said_to_have_no_words(tmp_path, workspace):
    video, reading_nothing = write_video(tmp_path / "a.mp4", 1, sound=np.zeros_like), pipeline.Workspace(extract=False)
    with pytest.raises(pipeline.InputError, match=r"The speech of .* has not been recognised yet"):
        reading_nothing.localize(video, "good morning", by=["speech", "text"])
    with pytest.raises(pipeline.PipelineError, match="has not been read yet"):
        reading_nothing.transcript(video, by="text")


def test_a_failed_download_of_the_sentence_encoder_is_tried_again(tmp_path, workspace, words_only, monkeypatch, caplog):
    write_video(tmp_path / "v/a.mp4", 2).with_suffix(".srt").write_text(srt("the ferry leaves"))
    search = pipeline.Workspace().searcher(tmp_path / "v", by="speech")
    search("ferry"), search("leaves")
    assert (len(words_only), caplog.text.count("not by their meaning")) == (1, 2)
    monkeypatch.setattr("workflows.retrieval.texts._RETRY_SECONDS", 0)
    search("ferry")
    assert len(words_only) == 2


def test_every_occurrence_is_given_however_many(tmp_path, workspace, words_only):
    for number in range(3):
        video = write_video(tmp_path / f"v/{number}.mp4", fps=1, times=[0, 3600 + number, 3601 + number])
        times = (f"00:{second // 60:02}:{second % 60:02}" for second in range(0, 3500, 10))
        video.with_suffix(".srt").write_text("".join(f"{time},0 --> {time},9\nGoal!\n\n" for time in times))
    assert len(pipeline.Workspace().search('"goal"', videos=tmp_path / "v", by="speech", all=True).matches) == 1050


def test_messages_name_the_real_cause(extracted, tmp_path, library):
    labels = library / "annotations.csv"
    assert "is a file, but no checkpoint" in run_here("compare", labels, "--annotations", labels, expect=2).err
    with pytest.raises(pipeline.InputError, match=r"Workspace\(path=…\)"):
        pipeline.Workspace(labels).create()
    with pytest.raises(TypeError, match="takes no keyword 'tpo'"):
        pipeline.Workspace().search("a red screen", tpo=3)


def test_an_import_that_zero_shot_cannot_read_is_not_asked_for(tmp_path, workspace, siglip2):
    (tmp_path / "rows").mkdir()
    np.save(tmp_path / "rows/a.npy", np.ones((9, 4), np.float32))
    run_here("import", tmp_path / "rows", "--stride", 1)
    labels = write_table(tmp_path / "labels.csv", [("a", 0, 1, "a red screen")])
    for command in ("calibrate", "evaluate"):
        assert "is only in imported features" in run_here(command, "--annotations", labels, expect=2).err


def test_a_workspace_that_stays_open_reads_another_processes_calibration(tmp_path, workspace, tiny_tower):
    write_scenes(video := tmp_path / "a.mp4", [("red", 2)])
    (opened := pipeline.Workspace()).extract(video, backbone=tiny_tower)
    opened.localize(video, "a red screen")
    (path := constants_path(WorkspaceFolder(), feature_sets(WorkspaceFolder())[0].kind)).parent.mkdir()
    path.write_text("{}")
    with pytest.raises(pipeline.InputError, match=path.name):
        opened.localize(video, "a red screen")
