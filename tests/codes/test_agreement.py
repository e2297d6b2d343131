"""Table against table, beside a calculation that shares no code with the product's."""

import random
from collections import Counter
from pathlib import Path

import pytest

import pipeline
from tests.codes.test_learning_codes import imported, table
from tests.support.commands import run_here, write_table

CODES, SECONDS = ("walk", "rest", "groom"), 60


def coder(seed):
    """Whole seconds, so that time can be counted one by one. A code's events never overlap, but codes do."""
    chance, rows = random.Random(seed), []
    for video, code in ((video, code) for video in "abc" for code in CODES):
        edges = sorted(chance.sample(range(SECONDS), 2 * chance.randint(int(code == "walk"), 4)))
        rows += [(video, start, end, code) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return rows


def kappa(first, second, codes):
    states = [
        [
            frozenset(code for own, start, end, code in rows if own == video and start <= time < end and code in codes)
            for video in "abc"
            for time in range(SECONDS)
        ]
        for rows in (first, second)
    ]
    count, (mine, theirs) = len(states[0]), map(Counter, states)
    observed = sum(a == b for a, b in zip(*states, strict=True)) / count
    expected = sum(mine[state] * theirs[state] for state in mine) / count**2
    return (observed - expected) / (1 - expected)


def figures(first, second, codes):
    true, found = (
        [(video, code, set(range(start, end))) for video, start, end, code in rows if code in codes]
        for rows in (first, second)
    )
    # Events of a code lie apart, so only one can have an IoU of a half with another.
    hits = sum(any(a[:2] == b[:2] and 2 * len(a[2] & b[2]) >= len(a[2] | b[2]) for b in found) for a in true)
    errors = {}
    for name, size in (("count_error", lambda seconds: 1), ("duration_error", len)):
        sums = Counter()
        for sign, events in ((1, true), (-1, found)):
            for video, code, seconds in events:
                sums[video, code] += sign * size(seconds)
        errors[name] = 100 * sum(map(abs, sums.values())) / sum(size(event[2]) for event in true)
    return errors | {
        "true_events": len(true),
        "found_events": len(found),
        "precision": 100 * hits / len(found),
        "recall": 100 * hits / len(true),
        "f1": 200 * hits / (len(true) + len(found)),
        "kappa": kappa(first, second, codes),
    }


@pytest.mark.parametrize("seed", range(3))
def test_the_figures_equal_a_plain_calculation(tmp_path, seed):
    first = coder(seed)
    # In two videos the second coder's events are the first one's, a second shorter.
    second = [(video, start, max(start + 1, end - 1), code) for video, start, end, code in first if video != "c"]
    second += [row for row in coder(seed + 10) if row[0] == "c"]
    tables = write_table(tmp_path / "first.csv", first), write_table(tmp_path / "second.csv", second)
    agreement = imported(tmp_path).evaluate(tables[0], predictions=tables[1]).agreement
    assert agreement["all"] == pytest.approx(figures(first, second, CODES)) and not agreement["durations_estimated"]
    assert agreement["codes"] == {code: pytest.approx(figures(first, second, [code])) for code in CODES}


def test_false_alarms_count_in_videos_that_lack_the_code_and_points_are_events(tmp_path):
    first = [("a.mp4", 5, 5, "bark"), ("a.mp4", 9, 9, "bark"), ("b.mp4", 0, 10, "rest")]
    second = [("day/a.mp4", 5.4, 5.4, "Bark"), ("day/b.mp4", 3, 3, "bark"), ("day/other.mp4", 3, 3, "bark")]
    tables = write_table(tmp_path / "first.csv", first), write_table(tmp_path / "second.csv", second)
    agreement = pipeline.Workspace(tmp_path / "workspace").evaluate(tables[0], predictions=tables[1]).agreement
    bark, rest = (agreement["codes"][code] for code in ("bark", "rest"))
    assert (bark["found_events"], bark["precision"], bark["recall"], bark["duration_error"]) == (2, 50, 50, None)
    assert (rest["precision"], rest["recall"], agreement["durations_estimated"]) == (None, 0, True)


def test_the_products_own_tables_are_scored(trained):
    (folder := Path("held-out")).mkdir()
    labels = ["--annotations", table(folder, ["unseen"])]
    run_here("code", "--elan")
    run_here("search", "walk", "--all", "--export", "walk.csv")
    for path, recall in (("coded/events.csv", 100), ("coded/elan/unseen.eaf", 100), ("walk.csv", 60)):
        overall = run_here("evaluate", *labels, "--predictions", path, "--json").json["agreement"]["all"]
        assert (overall["precision"], overall["recall"]) == (100, recall)
    shown = run_here("evaluate", *labels, "--predictions", "coded/events.csv", "--report", "report.html")
    assert "kappa" in shown.out and "kappa" in Path("report.html").read_text()
    own = run_here("evaluate", "--annotations", "labels.csv", "--predictions", "coded/events.csv")
    assert "not a model's figures" in own.err
