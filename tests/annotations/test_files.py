import datetime
import json

import openpyxl
import pytest

from grounding.annotations import clean, read_annotations
from grounding.annotations.document import MOST_BYTES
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


def test_a_cyrillic_code_page_is_recognised_and_owned_up_to(tmp_path):
    queries = ["женщина режет киви на кухне", "собака бежит по улице за мальчиком", "мужчина открывает дверь машины"]
    path = tmp_path / "labels.csv"
    path.write_bytes(("video,start,end,query\n" + "".join(f"a,1,2,{query}\n" for query in queries)).encode("cp1251"))
    file = read_annotations(path)
    assert [row.query for row in file.rows] == queries
    assert "cp1251" in file.notes[0]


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
