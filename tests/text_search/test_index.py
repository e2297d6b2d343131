"""The sentence encoder, the cache of its embeddings, and the index of many videos' words."""

import logging
from dataclasses import dataclass

import numpy as np
import pytest

from extractors.errors import DownloadError
from extractors.text import sentence_encoder
from grounding.timed_text import TimedText
from tests.support.commands import flip_a_byte
from tests.text_search.conftest import said, shown
from tests.text_search.talks import TALKS
from workflows.retrieval.texts import TextMatcher
from workflows.workspace.context import Context
from workflows.workspace.folder import WorkspaceFolder, fingerprint
from workflows.workspace.progress import Progress


@dataclass
class Stored:
    text: TimedText
    loads: int = 0

    def __post_init__(self):
        self.track, self.fingerprint = self.text.track, fingerprint(self.text.fingerprint)

    def load(self):
        self.loads += 1
        return self.text


def talks(count):
    return {f"talk {n}": [Stored(said("Welcome.", f"Please go to gate {100 + n}."))] for n in range(count)}


def matcher_in(folder, **options):
    return TextMatcher(Context(WorkspaceFolder(folder), **options))


def best_video(index, query):
    return max((pair for pair in index.answers(query, 5) if pair[1].moments), key=lambda p: p[1].moments[0].score)[0]


@pytest.mark.slow
def test_the_encoder_gives_the_vectors_of_transformers(encoder_folder):
    from benchmarks.plain_sentences import encode

    sentences = ["A man opens a door.", "Zoë's café, 東京!", "word " * 400, "x", *["one more sentence"] * 60]
    np.testing.assert_allclose(sentence_encoder.SentenceEncoder().encode(sentences), encode(sentences), atol=2e-6)


def test_the_index_reads_the_promising_videos_and_answers_as_each_would_alone(tmp_path, encoder_folder):
    files = talks(60) | {"mute": [Stored(said("♪"))], "zoo": [Stored(said("The lions are fed at noon."))]}
    files["slides"] = [Stored(shown(["Gate plan"], ["Ticket 4817"]))]
    matcher = matcher_in(tmp_path)
    index = matcher.open_index(files)
    for query, video in {"gate 159": "talk 59", "when do the big cats eat?": "zoo", "4817": "slides"}.items():
        assert best_video(index, query) == video
        assert (
            dict(index.answers(query, 5))[video].moments == matcher.answer(files[video][0].text, [query], 5)[0].moments
        )
    few, many = ([video for video, _ in index.answers("go to gate", top)] for top in (1, 50))
    assert few == many and len(few) < len(files) and "slides" in few


def test_languages_are_matched_across_and_english_needs_no_second_encoder(tmp_path, multilingual_folder):
    german = said(
        "Die Prüfung wurde auf Freitag verschoben, weil der große Hörsaal am Donnerstag gestrichen wird.",
        "Die Löwen werden mittags gefüttert und schlafen danach den ganzen Nachmittag unter den großen Bäumen.",
    )
    english = {"tour": [Stored(said(*TALKS["tour"][0]))], "flight": [Stored(said(*TALKS["flight"][0])), Stored(german)]}
    assert best_video(matcher_in(tmp_path).open_index(english), "where are the toilets?") == "tour"
    assert len(list(tmp_path.glob("index/texts-*"))) == 1
    index = matcher_in(tmp_path).open_index({"tour": english["tour"], "zoo": [Stored(german)]})
    for query, video in {
        "Wie dick sind die Mauern?": "tour",
        "厕所在哪里？": "tour",
        "when do the lions eat?": "zoo",
    }.items():
        assert best_video(index, query) == video
        assert video not in dict(index.answers(query, 5, {"tour", "zoo"} - {video}))


def test_an_index_grows_in_few_files_and_mends_itself(tmp_path, encoder_folder):
    matcher, files = matcher_in(tmp_path), talks(12)
    for count in range(1, 13):
        matcher.open_index(dict(list(files.items())[:count]))
    segments, loads = list(tmp_path.glob("index/texts-*/*.h5")), [own.loads for (own,) in files.values()]
    assert len(segments) <= 4
    assert best_video(matcher.open_index(files), "gate 103") == "talk 3"
    assert [own.loads for (own,) in files.values()] == loads
    for path in tmp_path.glob("index/*/*.h5"):
        path.write_bytes(path.read_bytes()[:-100]) if path in segments else flip_a_byte(path)
    assert best_video(matcher.open_index(files), "gate 103") == "talk 3"


def test_sentences_are_encoded_once(tmp_path, encoder_folder, monkeypatch):
    text, encode, encoded = said("Hello.", "Goodbye."), sentence_encoder.SentenceEncoder.encode, []
    first = matcher_in(tmp_path).answer(text, ["farewell"], 2)
    monkeypatch.setattr(sentence_encoder.SentenceEncoder, "encode", lambda *a: encoded.extend(a[1]) or encode(*a))
    assert matcher_in(tmp_path).answer(text, ["farewell"], 2)[0].moments == first[0].moments
    assert encoded == ["farewell"]


def test_a_workspace_that_takes_no_files_still_answers(tmp_path, encoder_folder):
    WorkspaceFolder(tmp_path).create()
    (tmp_path / "index").touch()
    assert best_video(matcher_in(tmp_path).open_index(talks(3)), "gate 101") == "talk 1"


def test_without_the_encoder_words_still_match_with_one_warning(tmp_path, monkeypatch):
    def unreachable(name):
        raise DownloadError("Could not download it.")

    class Heard(Progress):
        def log(self, level, message, remedy):
            lines.append((level, message))

    lines = []
    monkeypatch.setattr(sentence_encoder, "sentence_encoder_folder", unreachable)
    matcher = matcher_in(tmp_path, progress=Heard())
    assert best_video(matcher.open_index(talks(3)), "gate 101") == "talk 1"
    assert matcher.answer(said("Hello.", "Lions eat meat at noon."), ["what do lions eat?"], 1)[0].found
    assert [level for level, message in lines if "Could not download it." in message] == [logging.WARNING]


def chatter(count):
    """Texts of 100 sentences about nothing that is asked here."""
    return {f"stock {n}": [Stored(said(f"Shelf {n}.", *["Count the boxes."] * 99))] for n in range(count)}


def verdict(index, query, top=5):
    answers = [answer for _, answer in index.answers(query, top)]
    assert all(answer.found == any(moment.fits for moment in answer.moments) for answer in answers)
    return any(answer.found for answer in answers)


def test_a_loose_match_fits_only_in_a_small_library_and_the_very_words_in_any(tmp_path, encoder_folder):
    matcher, files = matcher_in(tmp_path), {"flight": [Stored(said(*TALKS["flight"][0]))]}
    small, large = matcher.open_index(files), matcher.open_index(files | chatter(60))
    loose = "how long is the flight?"
    assert verdict(small, loose) and not any(verdict(large, loose, top) for top in (1, 50, 500))
    assert dict(small.answers(loose, 1))["flight"].moments == dict(large.answers(loose, 1))["flight"].moments
    assert all(verdict(large, query, top) for query in ("sandwich", "is smoking allowed?") for top in (1, 500))


def test_more_texts_are_read_for_more_moments_only_if_something_fits(tmp_path, encoder_folder):
    index = matcher_in(tmp_path).open_index(talks(60))
    assert [len(index.answers(query, 100)) for query in ("go to gate", "a giraffe")] == [60, 50]
