import datetime
import json
import re

import openpyxl
import pytest

from grounding.annotations import clean, read_annotations
from grounding.annotations.document import MOST_BYTES, InputFile
from grounding.annotations.sheet import load_sheet
from grounding.errors import GroundingError

EXPECTED = [("00607", 4.0, 9.5, "a café, at night"), ("50E06", 83.5, 90.0, "she washes up")]
CLEAN = 'video,start,end,query\n00607,4,9.5,"a café, at night"\n50E06,83.5,90,she washes up\n'
RECORDS = [dict(zip(("video", "start", "end", "query"), row, strict=True)) for row in EXPECTED]


def read(tmp_path, content):
    path = tmp_path / "labels"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(row.video, *row.windows[0], row.query) for row in read_annotations(path).rows]


SAME_CONTENT = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "Windows code page": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title and empty rows": "My labels,,,\n\n" + CLEAN.replace("\n5", "\n,,,\n  \n5"),
    "two files joined": CLEAN.replace("\n5", "\nvideo,start,end,query\n5"),
    "semicolons": "sep=;\nvideo;start;end;query\n00607;4,0;9,5;a café, at night\n50E06;83,500;90;she washes up",
    "tabs": "video\tstart\tend\tquery\n00607\t4\t9.5\ta café, at night\n50E06\t83.5\t90\tshe washes up\n",
    "other names and order": (
        'Caption, END_TIME,Start (s),File,id\n"a café, at night",9.5,4,00607,1\nshe washes up,90,83.5,50E06,2'
    ),
    "in ms": 'video,start_ms,end (ms),query\n00607,4000,9500,"a café, at night"\n50E06,83500,90000,she washes up',
    "clock times": CLEAN.replace("83.5,90", '"00:01:23,500",1:30'),
    "JSON Lines": "\n".join(map(json.dumps, RECORDS)),
    "fenced": f"```json\n{json.dumps(RECORDS)}\n```\n",
    "JSON array": json.dumps(RECORDS, indent=2),
    "wrapped JSON": json.dumps({"annotations": RECORDS}),
    "wrapped JSON with data": json.dumps({"data": {"version": 1}, "annotations": RECORDS}),
    "ActivityNet": json.dumps(
        {v: {"duration": 99, "timestamps": [[s, e]], "sentences": [f" {q}"]} for v, s, e, q in EXPECTED}
    ),
    "TACoS": json.dumps(
        {v: {"fps": 2, "num_frames": 200, "timestamps": [[2 * s, 2 * e]], "sentences": [q]} for v, s, e, q in EXPECTED}
    ),
    "Charades-STA": "".join(f"{v} {s} {e}##{q}\n" for v, s, e, q in EXPECTED),
    "QVHighlights": "\n".join(
        json.dumps({"vid": v, "duration": 99, "query": q, "relevant_windows": [[s, e]]}) for v, s, e, q in EXPECTED
    ),
}


@pytest.mark.parametrize("name", SAME_CONTENT)
def test_the_same_labels_however_they_are_saved(tmp_path, name):
    assert read(tmp_path, SAME_CONTENT[name]) == EXPECTED


def test_a_content_id_and_other_columns_come_with_their_row(tmp_path):
    digits = "0123456789abcdef" * 2
    path = tmp_path / "labels.csv"
    path.write_text(
        f"video,start,end,query,content_id,My Notes\na,1,2,b,sha256:{digits},blurred\na,1,2,b,{digits},\na,1,2,b\n"
    )
    file = read_annotations(path)
    assert [row.video_id for row in file.rows] == [digits, None, None]
    assert [row.extra for row in file.rows] == [(("My Notes", note),) for note in ("blurred", "", "")]
    assert not file.notes


@pytest.mark.parametrize(
    ("encoding", "queries"),
    [
        ("cp1250", ["mężczyzna kroi jabłko", "kobieta myje nóż w zlewie"]),
        ("cp1250", ["muž otevírá dveře", "žena krájí chléb"]),
        ("cp1251", ["женщина режет киви на кухне", "собака бежит по улице за мальчиком"]),
        ("cp1252", ["un garçon ouvre la fenêtre", "elle coupe un gâteau"]),
        ("cp1253", ["μια γυναίκα κόβει ένα ακτινίδιο"]),
        ("cp1254", ["kadın mutfakta ekmeği kesiyor", "çocuk kapıyı açıyor"]),
        ("cp932", ["女性がキウイを切っている"]),
        ("gb18030", ["一个女人在厨房里切水果"]),
        ("cp949", ["여자가 부엌에서 과일을 자른다"]),
        ("mac-roman", ["ein Mädchen öffnet die Tür", "er läuft über die Straße"]),
    ],
)
def test_a_code_page_is_recognised_and_owned_up_to(tmp_path, encoding, queries):
    path = tmp_path / "labels.csv"
    path.write_bytes(("video,start,end,query\n" + "".join(f"a,1,2,{query}\n" for query in queries)).encode(encoding))
    file = read_annotations(path)
    assert [row.query for row in file.rows] == queries
    named = re.search(r"was read as (\S+)\. ", file.notes[0])[1]
    assert queries[0] in path.read_bytes().decode(named)


@pytest.mark.parametrize(
    "text", ["\x1b[31ma red car\x1b[0m", "a ~{<:Ky2;S{#,NpJ)l6HK!#~} b", "猫", "a\n" * 200_000 + "é"], ids=len
)
def test_utf8_is_read_as_it_is_without_a_note(tmp_path, text):
    (tmp_path / "queries.txt").write_bytes(text.encode())
    document = InputFile.load(tmp_path / "queries.txt")
    assert (document.text, document.notes) == (text, ())


def workbook_of_times(tmp_path, *times):
    """From hours, minutes and seconds, each with the pattern that Excel gives it."""
    book = openpyxl.Workbook()
    book.active.append(["video", "start", "end", "query"])
    book.active.append(["a", *(h / 24 + m / 1440 + s / 86400 for h, m, s, _ in times), "b"])
    book.active["B2"].number_format, book.active["C2"].number_format = (time[3] for time in times)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


@pytest.mark.parametrize(
    ("start", "end", "window"),
    [
        ((23, 50, 0, "h:mm"), (24, 10, 0, "[h]:mm:ss"), (1430, 1450)),
        ((23, 50, 0, "h:mm"), (24, 10, 0, "h:mm"), (1430, 1450)),
        ((25, 0, 0, "[h]:mm:ss"), (26, 30, 0, "[h]:mm:ss"), (1500, 1590)),
        ((59, 50, 0, "[h]:mm:ss"), (1, 0, 10, "h:mm:ss"), (3590, 3610)),
        ((23, 59, 30, "h:mm:ss"), (24, 10, 0, "[h]:mm:ss"), (86370, 87000)),
        ((0, 10, 0, "[$-es-ES]h:mm"), (1, 0, 0, "h:mm"), (10, 60)),
    ],
)
def test_minutes_past_24_are_read_as_they_were_typed(tmp_path, start, end, window):
    assert read_annotations(workbook_of_times(tmp_path, start, end)).rows[0].windows == (window,)


def test_minutes_past_24_in_a_csv_that_a_spreadsheet_saved(tmp_path):
    assert read(tmp_path, "video,start,end,query\na,23:50,24:10:00,b") == [("a", 1430, 1450, "b")]
    assert "24:10:00 are read as minutes" in read_annotations(tmp_path / "labels").notes[0]
    assert read(tmp_path, "video,start,end,query\na,24:00:00,24:10:00,b") == [("a", 86400, 87000, "b")]


def test_formatted_empty_cells_do_not_widen_a_sheet(tmp_path):
    book = openpyxl.load_workbook(path := workbook_of_times(tmp_path, (0, 4, 0, "h:mm"), (0, 9, 0, "h:mm")))
    for row in range(1, 100):
        book.active.cell(row, 16_384).number_format = "0.0"
    book.save(path)
    assert [len(cells) for _, cells in load_sheet(InputFile.load(path)).lines] == [4, 4]
    assert read_annotations(path).rows[0].windows == ((4, 9),)


def test_a_very_long_cell_in_another_column_does_no_harm(tmp_path):
    assert read(tmp_path, "video,start,end,query,notes\na,1,2,b," + "x" * 140_000) == [("a", 1, 2, "b")]


def test_a_workbook_reads_as_its_cells_are_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Labels")
    for row in (["Title"], [], ["Video", "Start", "End", "Sentence"], [607, 4, 9.5, "a café, at night"]):
        sheet.append(row)
    sheet.append(["50E06", datetime.time(0, 1, 23, 500_000), datetime.time(1, 30), "she washes up"])
    sheet["A4"].number_format, sheet["B5"].number_format, sheet["C5"].number_format = "00000", "mm:ss.0", "h:mm"
    book.save(tmp_path / "book.xlsx")
    assert read(tmp_path, (tmp_path / "book.xlsx").read_bytes()) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no annotations"),
        ("video,start,query\na,1,b", "line 1: no end column"),
        ("video,start,end,caption,sentence\na,1,2,b,c", "'caption' and 'sentence' could each be the query"),
        ("video,start,end,query\na,1,5,2,5,hello", "line 2: it has 6 cells for 4 columns"),
        ('video,start,end,query\na,1,2,"open\nb,1,2,x', "line 2: a quote is not closed"),
        ("video;start;end;query\na;1,234;2,345;b", "line 2: the start '1,234' may mean"),
        ("video,start,end,query\na,1,2,#N/A", "spreadsheet error"),
        ("video,start,end,query\na,1,2," + "word " * 500, "the limit is 2,000"),
        ('{"a": {"timestamps": [[1, 2]], "sentences": []}}', "video a: it has 1 timestamps for 0 sentences"),
        ('{"a": {"timestamps": [], "sentences": []}, "a": {}}', "'a' stands twice"),
        ('{"video": "a", "start": 1, "end": 2, "query": "b"}\n{"video": ', "line 2: not valid JSON"),
        ("video,start,end,query\na,1,2," + "x" * 140_000, "line 2: the query has 140,000 characters"),
        ("video,start,end,query\na,1," + "2" * 140_000 + "x,b", "line 2: the end has 140,001 characters"),
        ('video,start,end,query\na,1,2,"open\n' + "b,1,2,x\n" * 20_000, "line 2: a quote is not closed"),
        ("[" * 100_000 + "]" * 100_000, "nested too deeply"),
        (b"PK\x03\x04 no workbook", "can't be read as an .xlsx"),
        (b"video,start\0\0\0", "NUL"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_unusable_file_names_the_place_and_the_cause(tmp_path, content, message):
    with pytest.raises(GroundingError, match=message) as error:
        read(tmp_path, content)
    assert "labels" in str(error.value)


def test_all_bad_rows_are_reported_at_once(tmp_path):
    with pytest.raises(GroundingError) as error:
        read(tmp_path, 'video,start,end,query\na,x,2,b\na,1,2,"two\nlines"\na,3,2,b\n,1,2,b\na,1,2,\n')
    assert [line.split(":")[0].strip() for line in str(error.value).splitlines()[1:]] == [
        f"line {n}" for n in (2, 5, 6, 7)
    ]


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    with pytest.raises(GroundingError, match="limit"):
        read_annotations(tmp_path / "huge.csv")


def test_charades_rows_are_clamped_first_and_then_dropped(tmp_path):
    (tmp_path / "charades.txt").write_text("A 1 12##runs over\nA 11 12##starts after\nA 5 2##reversed\nA 1 2##fine\n")
    cleaned = clean(read_annotations(tmp_path / "charades.txt").rows, lambda video: 10.0)
    assert [row.windows for row in cleaned.rows] == [((1, 10),), ((1, 2),)]
    assert (cleaned.clamped, [row.place for row in cleaned.dropped]) == (1, ["line 2", "line 3"])


@pytest.mark.parametrize(
    ("name", "pairs", "clamped"),
    [
        ("activitynet/train.json", 37_417, 261),
        ("activitynet/val_1.json", 17_505, 134),
        ("activitynet/val_2.json", 17_031, 111),
        ("tacos/train.json", 9_790, 43),
        ("tacos/val.json", 4_436, 0),
        ("tacos/test.json", 4_001, 5),
    ],
)
def test_published_files_give_the_published_counts(shared_data, name, pairs, clamped):
    cleaned = clean(read_annotations(shared_data / "annotations" / name).rows)
    assert (len(cleaned.rows), cleaned.clamped) == (pairs, clamped)
