import dataclasses
import hashlib
import zipfile

import numpy as np
import pytest

from extractors.errors import DownloadError, ExtractorError
from extractors.storage.downloads import cache_folder
from extractors.text import glove
from extractors.text.tokenizers import tokenize
from tests.support.mirror import serve_folder
from workflows.encoders.cache import EmbeddingCache

LINES = 'the 1 2\nThe 9 9\n" 3 4\nnan 5 6\n.\u00a0. 7 8\nat a@b.c 1 1\nthe 0 0\nkiwi -1 0.5\n'


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PIPELINE_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("tokenizer", "words"),
    [
        ("nltk", ["a", "man", "'s", "well-fed", "dog", "runs", "he", "stops", "now"]),
        ("msat", ["a", "man's", "well", "fed", "dog", "runs", "he", "stops:", "now"]),
        ("ablr", ["a", "mans", "wellfed", "dog", "runs", "he", "stops", "now"]),
    ],
)
def test_each_tokenizer_follows_its_own_rule(tokenizer, words):
    assert tokenize('A man\'s well-fed dog runs. He stops: "now"!', tokenizer) == words


@pytest.mark.parametrize("header", ["", "8 2\n"])
def test_wanted_words_come_first_and_then_the_commonest(tmp_path, header):
    (tmp_path / "vectors.txt").write_text(header + LINES, encoding="utf-8")
    words, vectors = glove.word_table(tmp_path / "vectors.txt", ["kiwi", "zzz", "the"], common=4)
    assert words == ["kiwi", "zzz", "the", '"', "nan", ".\u00a0."]
    assert vectors.tolist() == [[-1, 0.5], [0, 0], [1, 2], [3, 4], [5, 6], [7, 8]]


def test_the_file_is_parsed_once_and_again_only_when_its_cache_is_damaged(tmp_path):
    (tmp_path / "vectors.txt").write_text(LINES, encoding="utf-8")
    _, first = glove.word_table(tmp_path / "vectors.txt", ["kiwi"], 2)
    (parsed,) = cache_folder().glob("glove/*/vectors.h5")
    written = parsed.stat().st_mtime_ns
    glove.word_table(tmp_path / "vectors.txt", ["nan"], 2)
    assert parsed.stat().st_mtime_ns == written
    kiwi = np.array([-1, 0.5], np.float32).tobytes()
    assert kiwi in parsed.read_bytes()
    parsed.write_bytes(parsed.read_bytes().replace(kiwi, bytes(8)))
    np.testing.assert_array_equal(glove.word_table(tmp_path / "vectors.txt", ["kiwi"], 2)[1], first)


def test_the_download_gives_its_widest_member(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "glove.6B.zip", "w") as archive:
        for width in (50, 300, 100):
            archive.writestr(f"glove.6B.{width}d.txt", f"the{' 0.5' * width}\n")
    digest = hashlib.sha256((tmp_path / "glove.6B.zip").read_bytes()).hexdigest()
    with serve_folder(tmp_path) as url:
        monkeypatch.setenv("PIPELINE_MIRROR", url)
        with pytest.raises(DownloadError, match=r"(?s)damaged.*a copy with `glove`.*labels with `glove`"):
            glove.glove_file("6B")
        monkeypatch.setitem(glove.PUBLIC_SETS, "6B", dataclasses.replace(glove.PUBLIC_SETS["6B"], sha256=digest))
        assert glove.word_table(glove.glove_file("6B"), ["the"], 10)[1].shape == (1, 300)


@pytest.mark.parametrize(("content", "message"), [("a 1 2\nb 1\n", "line 2"), ("a,b,c\n", "line 1"), ("", "no word")])
def test_a_file_that_is_no_glove_is_refused(tmp_path, content, message):
    (tmp_path / "vectors.txt").write_text(content)
    with pytest.raises(ExtractorError, match=message):
        glove.word_table(tmp_path / "vectors.txt", ["a"], 10)


def test_each_distinct_sentence_is_encoded_once(tmp_path):
    asked = []

    def encode(sentences):
        asked.extend(sentences)
        return np.array([[len(sentence)] for sentence in sentences], np.float32)

    assert EmbeddingCache(tmp_path).vectors(["a", "bb", "a"], encode).ravel().tolist() == [1, 2, 1]
    assert EmbeddingCache(tmp_path).vectors(["ccc", "bb"], encode).ravel().tolist() == [3, 2]
    assert asked == ["a", "bb", "ccc"]
