import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from extractors.backbones.weights.hub import WHISPER_FILES
from extractors.errors import ExtractorError
from extractors.timed_text import speech
from extractors.timed_text.whisper_models import DEFAULT_MODEL, full_name, source_folder, whisper_folder
from tests.support.commands import run, run_here
from tests.support.videos import write_video
from workflows.extraction.tracks import TrackChoice, ensure_tracks, extract_tracks, remember_track_choice
from workflows.library.library import Library
from workflows.workspace.context import Context
from workflows.workspace.folder import WorkspaceFolder

# By the captions of the narration, each of whose cues starts with one of these words.
CAPTIONED_STARTS = {"web": 0.0, "computer": 5.97, "many": 9.469, "preference": 14.19}


@pytest.fixture
def narration(shared_data):
    return shared_data / "speech/perspective-video.mp4"


def music(times):
    notes = 220 * 2 ** (np.array([0, 4, 7, 12, 9, 5, 2, 7])[(times * 3).astype(int) % 8] / 12)
    melody = sum(np.sin(2 * np.pi * notes * overtone * times) / overtone for overtone in (1, 2, 3, 4))
    return 0.2 * melody * np.exp(-4 * (times * 3 % 1)) + 0.1 * np.sin(2 * np.pi * 110 * times)


SOUNDS = {
    "silence": np.zeros_like,
    "music": music,
    "noise": lambda times: np.random.default_rng(0).normal(0, 0.1, len(times)),
}


def test_speech_is_on_the_pictures_clock_when_the_sound_starts_late(
    narration, whisper, ffmpeg, read, tmp_path, monkeypatch
):
    # Two parts, with the join in mid-speech.
    monkeypatch.setattr(speech, "_PART_SAMPLES", 20 * 16_000)
    monkeypatch.setattr(speech, "_PAUSES_COMPARED", 8)
    blank = write_video(tmp_path / "blank.mp4", seconds=28, fps=2)
    inputs = ["-i", blank, "-itsoffset", 8, "-i", narration, "-map", "0:v", "-map", "1:a"]
    video = ffmpeg(*inputs, "-c", "copy", "-output_ts_offset", 100, tmp_path / "late.mkv")
    assert read(video) == read(video, recognise=True, may_extract=False) == []
    (cues,) = read(video, recognise=True)
    starts = {
        word.strip(".,").lower(): start - 8
        for cue in cues
        for word, (start, _) in zip(cue.text.split(), cue.word_spans, strict=True)
    }
    assert {word: starts[word] for word in CAPTIONED_STARTS} == pytest.approx(CAPTIONED_STARTS, abs=1.0)
    assert read(video) == [cues]


@pytest.mark.parametrize("name", ["v_GGSY1Qvo990", "v_ZNVhz7ctTq0"])
def test_shouts_and_crowds_give_no_transcript(name, shared_data, whisper, read):
    assert not any(read(shared_data / f"footage/{name}.mp4", recognise=True))


def test_speech_under_noise_as_loud_as_itself_is_kept(narration, whisper, ffmpeg, read, tmp_path):
    voice = np.fromfile(ffmpeg("-i", narration, "-ac", 1, "-ar", 16_000, "-f", "f32le", tmp_path / "a.raw"), "f4")
    (voice + np.random.default_rng(0).normal(0, voice.std(), len(voice))).astype("f4").tofile(tmp_path / "a.raw")
    (cues,) = read(ffmpeg("-f", "f32le", "-ar", 16_000, "-i", tmp_path / "a.raw", tmp_path / "a.wav"), recognise=True)
    heard = " ".join(cue.text for cue in cues)
    assert all(words in heard for words in ("compatibility", "use your computer", "only the keyboard", "preference"))


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
def test_clear_words_are_kept_when_their_language_is_in_doubt(whisper, read, tmp_path, monkeypatch):
    # Speech whose language Whisper really doubts has words so near the limit that the processor decides.
    monkeypatch.setattr("extractors.timed_text.speech._LEAST_LANGUAGE_PROBABILITY", 1.1)
    text = "The exam has been moved to Friday. Please bring a pencil and a sheet of paper."
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "150", "-w", tmp_path / "a.wav", text], check=True)
    (cues,) = read(tmp_path / "a.wav", recognise=True)
    heard = " ".join(cue.text for cue in cues)
    assert "Friday" in heard and "paper" in heard


def test_silence_music_and_noise_give_no_transcript_through_two_workers(tmp_path, workspace):
    for name, sound in SOUNDS.items():
        write_video(tmp_path / f"videos/{name}.mp4", seconds=12, fps=1, sound=sound)
    result = run("extract", "--videos", tmp_path / "videos", "--backbone", "pixels", "--speech", "--jobs", 2, "--json")
    assert result.json["tracks"] == {"subtitles": 0, "recognised": 0}
    (status,) = run_here("status", "--json").json["tracks"]
    assert (status["done"], status["with_words"], status["missing"]) == (3, 0, 0)

    script = (
        "import sys, pipeline; assert pipeline.Workspace().transcript(sys.argv[1]) == ();"
        "assert not {'torch', 'onnxruntime', 'av'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "videos/music.mp4"], check=True)


def test_after_a_change_of_language_a_search_keeps_the_transcripts_and_extract_redoes_them(
    tmp_path, workspace, messages
):
    for name in ("silence", "noise"):
        write_video(tmp_path / f"videos/{name}.mp4", seconds=1, fps=1, sound=SOUNDS[name])
    context = Context(WorkspaceFolder(), progress=messages)
    videos, _ = Library(context).add([tmp_path / "videos"])
    ensure_tracks(context, videos, ["speech"], ["speech"])
    remember_track_choice(context.workspace, TrackChoice(speech=True, language="de"))
    ensure_tracks(context, videos, ["speech"], ["speech"])
    assert messages.lines == ["Listening to 2 videos (2 s) with openai/whisper-base."]
    extract_tracks(context, videos)
    assert messages.lines[1:] == ["Listening to 2 videos (2 s) with openai/whisper-base (de)."]


def test_without_the_model_the_picture_is_extracted_and_speech_waits(narration, ffmpeg, tmp_path, workspace):
    blank = write_video(tmp_path / "blank.mp4", seconds=4, fps=2)
    video = ffmpeg(
        "-i", blank, "-t", 4, "-i", narration, "-map", "0:v", "-map", "1:a", "-c", "copy", tmp_path / "a.mp4"
    )
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    result = run("extract", "--videos", video, "--backbone", "pixels", "--speech", "--json", env=offline, expect=1)
    assert "Warning: Speech is not recognised. Could not download openai/whisper-base" in result.err
    assert (result.json["extracted"], [failure["video"] for failure in result.json["failed"]]) == (1, [str(video)])
    (status,) = run_here("status", "--json").json["tracks"]
    assert (status["missing"], status["failed"]) == (1, [])


def test_an_unknown_language_or_model_is_refused_and_not_remembered(tmp_path, workspace):
    video = write_video(tmp_path / "a.mp4")
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    assert "knows no language 'xx'" in run_here("transcript", video, "--language", "xx", expect=2).err
    assert "not a whole Whisper model" in run_here("transcript", video, "--speech-model", tmp_path, expect=2).err
    assert not (workspace / "choices/tracks.json").exists()
    assert [speech.language_code(name) for name in ("German", "pt-BR", "ZH")] == ["de", "pt", "zh"]


def test_a_failed_conversion_names_the_model_and_leaves_nothing_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PIPELINE_CACHE", str(tmp_path / "cache"))
    for name in (*WHISPER_FILES, "model.safetensors"):
        (tmp_path / name.strip("*")).write_text('{"model_type": "whisper"}')
    with pytest.raises(ExtractorError, match=f"The Whisper model in {tmp_path} could not be converted: .+"):
        whisper_folder(str(tmp_path))
    assert list((tmp_path / "cache/whisper").iterdir()) == []


def test_sizes_mean_what_they_do_in_whisper():
    assert [full_name(size) for size in ("large", "Turbo", "distil-large-v3", "small.en")] == [
        *("openai/whisper-large-v3", "openai/whisper-large-v3-turbo"),
        *("distil-whisper/distil-large-v3", "openai/whisper-small.en"),
    ]


@pytest.mark.slow
def test_a_distilled_model_that_transformers_saved_is_converted_and_times_its_words(whisper, tmp_path, monkeypatch):
    from faster_whisper import WhisperModel
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    source = source_folder(DEFAULT_MODEL)
    # It keeps the alignment heads of all six layers.
    WhisperForConditionalGeneration.from_pretrained(source, decoder_layers=2, encoder_layers=1).save_pretrained(
        tmp_path
    )
    WhisperProcessor.from_pretrained(source).save_pretrained(tmp_path)
    monkeypatch.setenv("PIPELINE_CACHE", str(tmp_path / "cache"))
    folder = whisper_folder(str(tmp_path))
    assert {layer for layer, _ in json.loads((folder / "config.json").read_text())["alignment_heads"]} == {1}
    model = WhisperModel(str(folder), device="cpu")
    assert model.model.align(model.encode(np.zeros((80, 3000), np.float32)), [50258, 50259, 50359], [[440]], 100)
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(ExtractorError, match=r"it lacks tokenizer\.json"):
        whisper_folder(str(tmp_path))
