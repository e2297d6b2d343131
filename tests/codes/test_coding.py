"""Coding a library, the files that it gives, and the way back from them."""

import csv
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest

from grounding.annotations import read_annotations
from pipeline import InputError, Label
from tests.codes.test_learning_codes import LOOKS, QUICK, VIDEOS, imported, table
from tests.docs.test_docs import ROOT, blocks, commands
from tests.support.commands import run_here
from workflows.retrieval.localizer import Localizer

QUICK_FLAGS = [part for key, value in (QUICK | {"folds": 0}).items() for part in ("--set", f"{key}={value}")]


def rows_of(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def fill_in(path, verdicts):
    """Returns the rows that got one."""
    rows = rows_of(path)
    judged = [row | {"correct": verdict, "notes": "mine"} for row, verdict in zip(rows, verdicts, strict=False)]
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, [*rows[0], "notes"], delimiter=";")
        writer.writeheader()
        writer.writerows([*judged, *rows[len(judged) :]])
    return judged


def place(row):
    return row["video"], row["start"], row["end"], row["query"]


def test_the_manuals_commands_lead_to_an_agreement_report(tmp_path, monkeypatch, no_curves):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIPELINE_WORKSPACE", str(imported(tmp_path).path))
    table(tmp_path, "abc").rename("by-hand.csv")
    table(tmp_path, ["unseen"]).rename("second-coder.csv")
    extract, *steps = (command for block in blocks(ROOT / "docs/coding.md", "sh") for command in commands(block))
    for step in steps:
        shown = run_here(*step, *QUICK_FLAGS * (step[0] == "train"))
    assert extract[0] == "extract" and re.search(r"all codes +5 +5 +100", shown.out)
    assert all(Path(name).exists() for name in ("coded/summary.csv", "coded/ethogram.pdf", "agreement.html"))


def test_the_events_are_sorted_and_the_summary_adds_them_up(trained):
    assert "5 videos" in run_here("code").out
    events, summary = rows_of("coded/events.csv"), rows_of("coded/summary.csv")
    order = [(row["video"], float(row["start"])) for row in events]
    assert order == sorted(order)
    for name in VIDEOS:
        own = [row for row in events if row["video"] == name]
        assert sorted(row["query"] for row in own) == sorted(code for *_, code in VIDEOS[name])
        assert {row["status"] for row in own} <= {"confirmed" if name in ("a", "b") else "predicted"}
    assert [(row["video"], row["code"]) for row in summary] == [(v, c) for v in sorted(VIDEOS) for c in sorted(LOOKS)]
    for total in summary:
        own = [row for row in events if (row["video"], row["query"]) == (total["video"], total["code"])]
        lengths = [float(row["end"]) - float(row["start"]) for row in own]
        assert (int(total["count"]), float(total["total_seconds"])) == pytest.approx((len(own), sum(lengths)), abs=0.01)
        assert float(total["mean_seconds"] or 0) == pytest.approx(sum(lengths) / max(len(own), 1), abs=0.01)
        assert total["first_seconds"] == (own[0]["start"] if own else "")
    assert len(read_annotations(Path("coded/coded.xlsx")).rows) == len(events)
    assert len(re.findall(rb"/Type /Page\b", Path("coded/ethogram.pdf").read_bytes())) == len(VIDEOS)
    assert sorted(map(place, rows_of("coded/to-check.csv"))) == sorted(
        place(row) for row in events if row["status"] == "predicted"
    )


def test_a_verdict_settles_one_event_and_a_plain_label_its_whole_video(trained):
    before = trained.code(video="unseen").events
    right, wrong = (Label("unseen", own.start_seconds, own.end_seconds, own.code) for own in before[:2])
    trained.labels(add=[replace(right, correct=True), replace(wrong, correct=False)])
    coding = trained.code(video="unseen", to_check=2)
    assert coding.events == [replace(before[0], status="confirmed", score=1.0), *before[2:]]
    assert len(coding.to_check) == 2 and set(coding.to_check) <= set(before[2:])
    trained.labels(add=Label("unseen", 58, 60, "rest"))
    assert [event.status for event in trained.code(video="unseen").events] == ["confirmed"] * 2


def test_a_coding_that_is_stopped_goes_on(trained, monkeypatch):
    localize, videos = Localizer.localize, []

    def stopping(self, pairs, *arguments):
        videos.append(pairs[0][0].video.path)
        if len(videos) == 3:
            raise KeyboardInterrupt
        return localize(self, pairs, *arguments)

    monkeypatch.setattr(Localizer, "localize", stopping)
    with pytest.raises(KeyboardInterrupt):
        trained.code(out="coded")
    resumed = trained.code(out="coded")
    assert sorted(videos[:3]) == ["c", "empty", "unseen"] and videos[3:] == [videos[2]]
    trained.clean(caches=True)
    assert trained.code().events == resumed.events and len(videos) == 7


def test_verdicts_in_a_table_reach_training_and_the_next_coding(trained):
    run_here("code")
    right, wrong = fill_in("coded/to-check.csv", ["Yes", "no"])
    filled_in = Path("coded/to-check.csv").read_bytes()
    named = run_here("train", *QUICK_FLAGS, "--annotations", "labels.csv").err
    assert "Took 2 verdicts" in named and "labels.csv is left out" in named and len(trained.runs()) == 1
    assert "Took" not in run_here("train", *QUICK_FLAGS).err
    assert [label.correct for label in trained.labels()] == [True, False] and len(trained.runs()) == 2
    assert "Took" not in run_here("code").err
    events = {place(row): row["status"] for row in rows_of("coded/events.csv")}
    assert events[place(right)] == "confirmed" and place(wrong) not in events
    assert not {place(right), place(wrong)} & set(map(place, rows_of("coded/to-check.csv")))
    assert [path.read_bytes() for path in Path("coded").glob("to-check-as-edited-*.csv")] == [filled_in]


def test_a_changed_verdict_replaces_the_first_and_other_edits_are_never_overwritten(trained):
    trained.code(out="coded")
    untouched = Path("coded/to-check.csv").read_bytes()
    for verdict in ("yes", "no"):
        Path("coded/to-check.csv").write_bytes(untouched)
        fill_in("coded/to-check.csv", [verdict])
        trained.code(out="coded")
        assert [label.correct for label in trained.labels()] == [verdict == "yes"]
    for verdict, cause in (("perhaps", "line 2: 'perhaps'"), ("", "has been changed since it was written")):
        Path("coded/to-check.csv").write_bytes(untouched)
        fill_in("coded/to-check.csv", [verdict])
        with pytest.raises(InputError, match=cause):
            trained.code(out="coded")
        assert "mine" in Path("coded/to-check.csv").read_text()


def test_predictions_that_nobody_has_judged_are_not_learnt(trained):
    trained.code(out="coded")
    first = trained.runs()[0]
    assert (
        trained.train("coded/events.csv", set=QUICK | {"folds": 0, "epochs": 1}).training_pairs == first.training_pairs
    )


@pytest.mark.parametrize("path", ["coded/elan/unseen.eaf", "coded/boris/unseen.xlsx", "coded/events.csv"])
def test_an_accepted_hit_is_still_only_a_verdict_when_it_is_read_back(awkward, path):
    rows = read_annotations(Path(path)).rows
    assert {row.correct for row in rows if row.video == "unseen" and not row.is_unchecked} == {True}
    assert {row.correct for row in rows if row.video == "a"} <= {None}


@pytest.fixture
def awkward(trained):
    """Also a point, two events of one code that overlap, and two that touch."""
    spans = [(3, 3), (10, 20), (20, 25.125), (30, 40)]
    trained.labels(add=[Label("unseen", *span, "groom", correct=True) for span in spans])
    trained.labels(add=Label("unseen", 35, 45, "groom", correct=True))
    return trained.code(out="coded", elan=True, boris=True)


@pytest.mark.parametrize("path", ["coded/elan/unseen.eaf", "coded/boris/unseen.xlsx", "coded/events.csv"])
def test_events_survive_a_round_trip(awkward, path):
    rows = [row for row in read_annotations(Path(path)).rows if row.video == "unseen"]
    read = sorted((*row.as_typed(row.windows[0]), row.query, row.is_unchecked) for row in rows)
    own = [event for event in awkward.events if event.video == "unseen"]
    written = [(round(e.start_seconds, 3), round(e.end_seconds, 3), e.code, e.status == "predicted") for e in own]
    assert read == sorted(written) and len(read) == 10


def test_an_eaf_keeps_to_the_rules_of_elan(awkward):
    root = ElementTree.parse("coded/elan/unseen.eaf").getroot()
    order = ["HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "CONSTRAINT"]
    assert list(dict.fromkeys(child.tag for child in root)) == order
    times = {slot.get("TIME_SLOT_ID"): int(slot.get("TIME_VALUE")) for slot in root.iter("TIME_SLOT")}
    types = {each.get("LINGUISTIC_TYPE_ID") for each in root.iter("LINGUISTIC_TYPE")}
    for tier in root.iter("TIER"):
        spans = [[times[own.get(f"TIME_SLOT_REF{n}")] for n in "12"] for own in tier.iter("ALIGNABLE_ANNOTATION")]
        edges = [time for span in sorted(spans) for time in span]
        assert edges == sorted(edges) and all(start < end for start, end in spans)
        assert tier.get("LINGUISTIC_TYPE_REF") in types


def test_boris_pairs_the_rows_of_its_table_as_they_were_meant(awkward):
    """It needs these five columns, and takes a code's rows for starts and stops in turn."""
    header, *rows = openpyxl.load_workbook("coded/boris/unseen.xlsx").worksheets[0].values
    assert header[:5] == ("time", "subject", "code", "modifier", "comment")
    assert [row[0] for row in rows] == sorted(row[0] for row in rows)
    for key in {row[1:4] for row in rows}:
        marks = [row[4].partition(",")[0] for row in rows if row[1:4] == key and not row[4].startswith("point")]
        assert marks == ["start", "stop"] * (len(marks) // 2)


def test_sentences_code_a_library_without_a_run_and_stay_text(library, workspace, tiny_tower, tmp_path):
    run_here("extract", "--videos", library / "clip0.mp4", "--backbone", tiny_tower)
    assert "Name the sentences" in run_here("code", "--out", tmp_path, expect=2).err
    text = '=SUM(1) <b> & "é"'
    (workspace / "labels.csv").write_text(f"video,start,end,query\nclip0.mp4,1,2,{text}\n", "utf-8")
    run_here("code", text, "a red screen", "--out", tmp_path, "--elan", "--boris")
    assert [row["code"] for row in rows_of(tmp_path / "summary.csv")] == [f"'{text}", "a red screen"]
    for path in (tmp_path / "coded.xlsx", *tmp_path.glob("boris/*.xlsx"), *tmp_path.glob("elan/*.eaf")):
        assert (text, ((1, 2),)) in [(row.query, row.windows) for row in read_annotations(path).rows]
        for sheet in openpyxl.load_workbook(path) if path.suffix == ".xlsx" else ():
            assert "f" not in {cell.data_type for row in sheet for cell in row}
    (eaf,) = tmp_path.glob("elan/*.eaf")
    assert read_annotations(eaf).rows[0].video == str(library / "clip0.mp4")
