"""Labelling tools' exports, in the layouts that the tools write."""

import csv
import io
import json

import openpyxl
import pytest

from grounding.annotations import read_annotations
from grounding.errors import GroundingError

EXPECTED = [("kitchen", 4.0, 9.52, "slices a kiwi"), ("kitchen", 8.0, 90.0, "washes up")]

# The exports that hold a point event as well, with its text. It counts as the second around it.
POINTS = dict.fromkeys(["BORIS", "Audacity"], "sneezes") | {"VIA with options": "knife"}


def expected(name):
    points = [("kitchen", 4.5, 5.5, text) for start, text in POINTS.items() if name.startswith(start)]
    return [EXPECTED[0], *points, EXPECTED[1]]


def table(*rows, delimiter="\t"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(row.split("~") if isinstance(row, str) else row for row in rows)
    return text.getvalue()


def read(tmp_path, content, name="labels.txt"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    file = read_annotations(tmp_path / name)
    rows = [
        (row.video.rpartition("/")[2].removesuffix(".mp4"), *(round(time, 6) for time in row.windows[0]), row.query)
        for row in file.rows
    ]
    return rows, "\n".join(file.notes)


AGGREGATED = table(
    "Observation id~Description~Media file name~Behavior~Behavior type~Start (s)~Stop (s)",
    "obs1~morning~kitchen.mp4~slices a kiwi~STATE~4.000~9.520",
    "obs1~morning~kitchen.mp4~sneezes~POINT~5.000~5.000",
    "obs1~morning~kitchen.mp4~washes up~STATE~8.000~90.000",
)
EVENTS = [
    (4, "slices a kiwi", "START"),
    (5, "sneezes", "POINT"),
    (8, "washes up", "START"),
    (9.52, "slices a kiwi", "STOP"),
    (90, "washes up", "STOP"),
]
TABULAR = table(
    "Observation id~Description~Source~Time offset (s)~Media duration (s)~Subject~Behavior~Behavior type~Time"
    "~Media file name",
    *(
        f"obs1~noon~player #1:a.mp4;kitchen.mp4~2.0~60.000;99.000~Ann~{behavior}~{status}~{time + 62:.3f}~kitchen.mp4"
        for time, behavior, status in EVENTS
    ),
)
TABULAR_7 = table(
    *("Observation id~obs1", "", "Player #1~C:/v/kitchen.mp4", "Description~morning", "Time offset (s)~1.0", ""),
    "Time~Media file path~Total length~FPS~Subject~Behavior~Comment~Status",
    *(f"{time + 1:.3f}~C:/v/kitchen.mp4~99.0~25~~{behavior}~~{status}" for time, behavior, status in EVENTS),
    delimiter=",",
)
MEDIA = '"#file:///D:/v/kitchen.mp4 -- offset: 0, duration: 00:01:39.000 / 99.0 / 99000, ms per sample: 40.0"\n\n'
TIERS = table(
    "Begin Time - ss.msec~Begin Time - PAL~End Time - ss.msec~End Time - PAL~Duration - ss.msec~Duration - PAL~Ann~Bo",
    "4.0~00:00:04:00~9.52~00:00:09:13~5.52~00:00:05:13~slices a kiwi  [a1]~",
    "8.0~00:00:08:00~90.0~00:01:30:00~82.0~00:01:22:00~~washes up",
)
ELAN = table(
    "Ann~~00:00:04.000~4.0~00:00:09.520~9.52~00:00:05.520~5.52~slices a kiwi",
    "Ann~~00:00:05.000~5.0~00:00:06.000~6.0~00:00:01.000~1.0~",
    "Bo~P2~00:00:08.000~8.0~00:01:30.000~90.0~00:01:22.000~82.0~washes up",
)
AUDACITY = "4.000000\t9.520000\tslices a kiwi\n\\\t1.0\t2.0\n5.0\t5.0\tsneezes\n8.000000\t90.000000\twashes up\n"
VIDEOS = '["kitchen.mp4"]'
REGIONS = [
    {"ranges": [{"start": 101, "end": 238}], "timelinelabels": ["slices a kiwi"]},
    {"ranges": [{"start": 201, "end": 2250}], "timelinelabels": ["washes up"]},
]
UPLOAD = "/data/upload/3/0a1b2c3d-kitchen.mp4"


def task(results, **data):
    skipped = {"was_cancelled": True, "result": [{"value": REGIONS[0]}]}
    return json.dumps([{"id": 1, "data": {"video": UPLOAD} | data, "annotations": [{"result": results}, skipped]}])


# The content, and a note that must come with it.
EXPORTS = {
    "BORIS aggregated": (AGGREGATED, "point events count as the second around them: 1, the first at line 3"),
    "BORIS with a video column": (AGGREGATED.replace("Media file name", "video"), "read from 'Behavior'"),
    "BORIS with decimal commas": (AGGREGATED.replace(".000", ",000").replace(".520", ",520"), "point events"),
    "ELAN with moved columns": (
        MEDIA + table("Ann~Begin Time - msec~End Time - msec", "slices a kiwi~4000~9520", "washes up~8000~90000"),
        "read from 'Ann'",
    ),
    "BORIS tabular, second video": (TABULAR, "from the start of each video"),
    "BORIS 7 tabular": (TABULAR_7, "point events"),
    "ELAN tiers": (MEDIA + TIERS, "'Ann' and 'Bo'"),
    "ELAN without a header": (MEDIA + ELAN, "without text: 1"),
    "ELAN in milliseconds": (MEDIA + "1\t4000\t9520\tslices a kiwi\n1\t8000\t90000\twashes up\n", "column 4"),
    "ELAN of several files": (ELAN.replace("\r\n", "\tkitchen.eaf\t/v/kitchen.eaf\n"), "column 9"),
    "VIA segments": (
        "# Exported using VGG Image Annotator\n"
        "# CSV_HEADER = metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata\n"
        + table(*(["1_a", VIDEOS, s, e, json.dumps({"Activity": q})] for _, s, e, q in EXPECTED), delimiter=","),
        "",
    ),
    "VIA with options": (
        '# ATTRIBUTE = {"1":{"aname":"Activity","options":{"0":"slices a kiwi"}}}\n'
        "# CSV_HEADER = metadata_id,file_list,flags,temporal_coordinates,spatial_coordinates,metadata\n"
        + table(
            ["a", VIDEOS, 0, "[4,9.52]", "[]", '{"1":"0"}'],
            ["b", VIDEOS, 0, "[5]", "[2,1,1,9,9]", '{"2":"knife"}'],
            ["c", VIDEOS, 0, "[8,90]", "[]", '{"2":"_DEFAULT","3":"washes up"}'],
            delimiter=",",
        ),
        "point events",
    ),
    "Label Studio": (task([{"value": region} for region in REGIONS]), "25 a second is assumed"),
    "Label Studio in seconds, with text": (
        task(
            [
                {"id": "a", "value": {"start": 4, "end": 9.52, "labels": ["Cooking"]}},
                {"id": "a", "value": {"start": 4, "end": 9.52, "text": ["slices a kiwi"]}},
                {"id": "b", "value": {"start": 8, "end": 90, "labels": ["washes up"]}},
                {"id": "c", "value": {"choices": ["Blurry"]}},
            ],
            video="/data/local-files/?d=my%20videos%2Fkitchen.mp4",
        ),
        "not a labelled stretch of time: 1",
    ),
    "Label Studio JSON-MIN": (
        json.dumps([{"video": UPLOAD, "id": 1, "videoLabels": REGIONS, "annotator": 1, "annotation_id": 1}]),
        "assumed",
    ),
    "Label Studio CSV": (
        table("annotation_id~annotator~id~video~videoLabels", [1, 1, 1, UPLOAD, json.dumps(REGIONS)], delimiter=","),
        "assumed",
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_same_labels_and_says_what_was_assumed(tmp_path, name):
    rows, notes = read(tmp_path, EXPORTS[name][0])
    assert rows == expected(name)
    assert EXPORTS[name][1] in notes


@pytest.mark.parametrize(
    ("name", "content"), [("ELAN", ELAN), ("ELAN tiers", TIERS), ("Audacity", AUDACITY)], ids=lambda value: value[:10]
)
def test_a_file_that_names_no_video_belongs_to_its_namesake(tmp_path, name, content):
    rows, notes = read(tmp_path, content, "kitchen.txt")
    assert rows == expected(name)
    assert "names no video" in notes


def test_a_label_is_not_taken_for_a_header(tmp_path):
    assert read(tmp_path, MEDIA + ELAN.replace("washes up", "okay, stop"))[0][1][3] == "okay, stop"


def test_label_studio_frames_follow_a_stated_rate(tmp_path):
    assert read(tmp_path, task([{"value": REGIONS[0]}], fps=50)) == ([("kitchen", 2, 4.76, "slices a kiwi")], "")


def test_boris_sheets_are_read_and_none_is_passed_over(tmp_path):
    book = openpyxl.Workbook()
    for line in TABULAR.splitlines():
        book.active.append(line.split("\t"))
    book.save(content := io.BytesIO())
    assert read(tmp_path, content.getvalue())[0] == expected("BORIS")
    book.copy_worksheet(book.active)
    book.save(content := io.BytesIO())
    with pytest.raises(GroundingError, match="each hold annotations"):
        read(tmp_path, content.getvalue())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TABULAR.rpartition("obs1")[0], "line 4: this START has no STOP"),
        (TABULAR.replace("START", "STOP", 1), "line 2: 'slices a kiwi' has 'STOP' where START"),
        (TABULAR_7.replace("9.000,C:/v/kitchen", "9.000,C:/v/other"), "several videos"),
        (table("time~subject~code~modifier~comment", "4~~walk~~"), "line 2: this event has no stop"),
        ('<ANNOTATION_DOCUMENT FORMAT="3.0"><HEADER>', "damaged ELAN file"),
        (MEDIA.replace("offset: 0", "offset: 500") + ELAN, "offset of 500 ms"),
        (table("Begin Time - PAL~End Time - PAL~Ann", "00:00:04:00~00:00:09:13~cuts"), "ELAN table. Export it"),
        ("kitchen.mp4\t4.0\t9.5\tslices a kiwi\n", "needs a header"),
        (table("Marker Name~Description~In~Out", "a~b~00:00:04:00~00:00:09:13").encode("utf-16"), "Premiere Pro"),
        ("#,Name,Source In,Source Out,Record In,Record Out,Notes\n1,a,,,01:00:04:00,01:00:09:13,b", "DaVinci Resolve"),
        (task([{"value": {"ranges": [3], "timelinelabels": ["a"]}}]), "item 1: it is not a task as Label Studio"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_read_rightly_is_refused(tmp_path, content, message):
    with pytest.raises(GroundingError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("header", "note"),
    [
        ("video,start,end,query,description", ""),
        ("file,start,end,sentence,notes", ""),
        ("video,start,end,description,behaviour", "the query is read from 'description', not 'behaviour'"),
        ("id,start,end,query,notes", "the video is read from 'id'"),
    ],
)
def test_a_column_that_was_not_the_obvious_choice_is_named(tmp_path, header, note):
    rows, notes = read(tmp_path, f"{header}\nkitchen,4,9.52,slices a kiwi,other\n")
    assert rows == EXPECTED[:1]
    assert note in notes if note else not notes


def test_an_annotation_without_words_is_left_out_and_counted(tmp_path, shared_data):
    rows, notes = read(tmp_path, (shared_data / "bad-inputs/marks.txt").read_bytes())
    assert [row[3] for row in rows] == ["waves", "sits down"] and "without words: 1, the first at line 2" in notes


@pytest.mark.parametrize(
    ("source", "event", "expected"),
    [
        ("a.mp4;b.mp4~60;60", "70~80~b.mp4", [("a", 40, 50)]),
        ("a.mp4;b.mp4~60;60", "80~100~b.mp4", [("a", 50, 60), ("b", 0, 10)]),
        ("a.mp4;b.mp4~60;60", "90~150~Not found", [("b", 0, 60)]),
        ("a.mp4~60", "70~80~Not found", [("a", 40, 50)]),
    ],
)
def test_boris_events_go_to_the_videos_that_played_then(tmp_path, source, event, expected):
    header = "Time offset (s)~Source~Media duration (s)~Behavior~Start (s)~Stop (s)~Media file name"
    rows, _ = read(tmp_path, table(header, f"30~player #1:{source}~walk~{event}"))
    assert [row[:3] for row in rows] == expected


def test_boris_events_at_one_time_alternate(tmp_path):
    events = ["1~START", "1~START", "2~START", "5~STOP", "5~STOP", "7~STOP"]
    rows, _ = read(tmp_path, table("Media file path~Behavior~Time~Status", *(f"a.mp4~walk~{each}" for each in events)))
    assert [row[1:3] for row in rows] == [(0.5, 1.5), (2, 5), (5, 7)]


def test_a_file_of_point_events_alone_is_read(tmp_path):
    assert read(tmp_path, "\n".join(AGGREGATED.splitlines()[::2]))[0] == [("kitchen", 4.5, 5.5, "sneezes")]


def test_exports_that_lack_what_is_needed_say_which_to_make(tmp_path, shared_data):
    with pytest.raises(GroundingError, match=r"which region each 'caption' belongs to. Export as full JSON"):
        read_annotations(shared_data / "bad-inputs/label_studio_min.json")
    with pytest.raises(GroundingError, match=r"a project of the VGG Image Annotator. Export its annotations as CSV"):
        read(tmp_path, json.dumps({name: {} for name in ("project", "config", "attribute", "file", "metadata")}))
