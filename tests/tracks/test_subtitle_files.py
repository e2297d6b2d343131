import numpy as np
import pytest

from extractors.errors import ExtractorError
from extractors.timed_text.subtitles import read_subtitle_file
from grounding.timed_text import Cue
from pipeline._output.transcripts import write_transcript
from workflows.library.sidecars import find_sidecars
from workflows.workspace.errors import InputError
from workflows.workspace.videos import VideoFile

EXPECTED = [(1.0, 2.5, "Le café est déplacé à côté, si x < 3 & y > 4"), (3.0, 4.0, "Room 101")]
SRT = """1
00:00:01,000 --> 00:00:02,500
{\\an8}<i>Le café</i> est <font color="red">déplacé</font>
à côté, si x < 3 & y > 4

2
00:00:03,000 --> 00:00:04,000
Room
101
"""
VTT = """WEBVTT - a title

STYLE
::cue { color: red }

opening
00:01.000 --> 00:02.500 align:start
<v\xa0Ann>Le café est <c.loud>déplacé</c>
à côté, si x &lt; 3 &amp; y &gt; 4

NOTE check this

the second
00:00:03.000 --> 00:00:04.000
Room
101
"""
ASS = """[Script Info]
ScriptType: v4.00+

[V4+ Styles]

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,Room\\h101
Dialogue: 1,0:00:03.00,0:00:04.00,Default,,0,0,0,,{\\blur3}Room 101
Comment: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,not shown
Dialogue: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,{\\p1}m 0 0 l 9 9{\\p0}
Dialogue: 0,0:00:01.00,0:00:02.50,Default,,0,0,0,,{\\i1}Le café{\\i0} est déplacé\\Nà côté, si x < 3 & y > 4
"""
# As automatic captions are downloaded. A row of one space stands for an empty one.
ROLLING = """WEBVTT
Kind: captions
Language: en

00:00:01.000 --> 00:00:02.990 align:start position:0%
_
the<00:00:01.400><c> exam</c><00:00:02.000><c> moved</c>

00:00:02.990 --> 00:00:03.000 align:start position:0%
the exam moved
_

00:00:03.000 --> 00:00:03.990 align:start position:0%
the exam moved
no

00:00:03.990 --> 00:00:04.000 align:start position:0%
no
_

00:00:04.000 --> 00:00:04.990 align:start position:0%
no
no

00:00:04.990 --> 00:00:05.000 align:start position:0%
no
_

00:00:05.000 --> 00:00:20.000 align:start position:0%
no
to<00:00:05.500><c> Friday</c>
""".replace("_", " ")


def lines_of(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_subtitle_file(tmp_path / name)


def srt(*texts):
    return "\n".join(f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{text}\n" for n, text in enumerate(texts))


@pytest.mark.parametrize(("name", "text"), [("a.srt", SRT), ("a.vtt", VTT), ("a.ass", ASS), ("misnamed.srt", VTT)])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r"), ("cp1252", "\r\n")])
def test_every_format_gives_the_plain_words(tmp_path, name, text, encoding, newline):
    assert [line[:3] for line in lines_of(tmp_path, name, text.replace("\n", newline).encode(encoding))] == EXPECTED


def test_rolling_captions_give_each_word_once_with_its_time(tmp_path):
    lines = lines_of(tmp_path, "a.vtt", ROLLING)
    assert [line.text for line in lines] == ["the exam moved", "no", "no", "to Friday"]
    np.testing.assert_allclose(lines[0].word_spans, [(1, 1.4), (1.4, 2), (2, 2.99)])
    np.testing.assert_allclose(lines[-1].word_spans, [(5, 5.5), (5.5, 7)])


def test_a_repeated_line_is_dropped_only_where_captions_roll(tmp_path):
    rolled = lines_of(tmp_path, "a.srt", srt("one", "one\ntwo", "two\nthree"))
    assert [line[:3] for line in rolled] == [(0, 1, "one"), (1, 2, "two"), (2, 3, "three")]
    assert [line.text for line in lines_of(tmp_path, "b.srt", srt("Go!", "Go!", "Stop."))] == ["Go!", "Go!", "Stop."]


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", bytes(range(256))])
def test_a_file_without_subtitles_says_so(tmp_path, content):
    with pytest.raises(ExtractorError, match=r"no subtitles|not text"):
        lines_of(tmp_path, "a.srt", content)


def test_subtitle_files_go_to_the_video_with_the_longest_fitting_name(tmp_path):
    owners = {
        "talk.mp4": ["talk.srt", "TALK.en.VTT", "talk.mp4.srt", "talk.pt-BR.sdh.ass"],
        "talk.intro.mp4": ["talk.intro.en.srt"],
        "Talk [x-1].webm": ["Talk [x-1].en.vtt"],
        "cafe\u0301.mp3": ["caf\u00e9.srt"],
    }
    strays = ["talk.2.srt", "talk2.srt", "talk.en.forced.srt", "talk.txt"]
    for name in [*owners, *(name for names in owners.values() for name in names), *strays]:
        (tmp_path / name).touch()
    for video, names in owners.items():
        path = str(tmp_path / video)
        assert find_sidecars([VideoFile(path, "id")]) == {path: [str(tmp_path / name) for name in names]}


@pytest.mark.parametrize("name", ["out.srt", "out.vtt"])
def test_an_exported_transcript_reads_back_and_replaces_no_other(tmp_path, name):
    words = [f"word{number:02}" for number in range(20)]
    spans = tuple((3700.0 + number, 3700.5 + number) for number in range(20))
    cues = [*(Cue(*line) for line in EXPECTED), Cue(3700, 3719.5, " ".join(words), spans)]
    write_transcript(cues, tmp_path / name)
    write_transcript(cues, tmp_path / name)
    with pytest.raises(InputError, match="so it is kept"):
        write_transcript(cues[:1], tmp_path / name)
    halves = [(3700, 3709.5, " ".join(words[:10])), (3710, 3719.5, " ".join(words[10:]))]
    assert [line[:3] for line in read_subtitle_file(tmp_path / name)] == [*EXPECTED, *halves]


def test_jellyfins_names_and_a_folder_of_subtitles(tmp_path):
    own = ["Film.en.0.srt", "Film.1.en.srt", "Film.en[cc].srt", "Film.English Commentary.en.srt"]
    own += ["Subs/Film.de.srt", "Subs/Film/3_French.srt", "Subs/2_English.srt"]
    for name in ["Film.mp4", *own, "Film.en.foreign.srt", "Subs/Other.en.srt", "Subs/Other/2_English.srt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (found,) = find_sidecars([VideoFile(str(tmp_path / "Film.mp4"), "id")]).values()
    assert set(found) == {str(tmp_path / name) for name in own}


def test_a_line_whose_words_are_highlighted_in_turn_counts_once(tmp_path):
    lines = lines_of(tmp_path, "a.srt", srt("<u>we</u> go", "we go", "we <u>go</u>", "<u>now</u>"))
    assert [line[:3] for line in lines] == [(0, 3, "we go"), (3, 4, "now")]


def test_escape_codes_are_dropped(tmp_path):
    (line,) = lines_of(tmp_path, "a.srt", srt("\x1b[2J\x1b]0;title\aa \x1b[31mred\x9b0m \x08word"))
    assert line.text == "a red word"


@pytest.mark.parametrize("head", ["WEBVTT\n\n", srt("one") + "\n2\n"])
def test_times_that_cannot_be_read_are_named(tmp_path, head):
    with pytest.raises(ExtractorError, match="The times in '00:00:02:10 --> 00:00:03:00' are not"):
        lines_of(tmp_path, "a.vtt", f"{head}00:00:02:10 --> 00:00:03:00\ntwo\n")


def test_spoken_numbers_are_no_telemetry(tmp_path):
    texts = ["add 1, 2, 3 and 4", "you get 10, not 9, 8 or 7", "then 5, 6, 7, 8"]
    assert [line.text for line in lines_of(tmp_path, "a.srt", srt(*texts))] == texts
