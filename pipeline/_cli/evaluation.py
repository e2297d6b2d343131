"""`pipeline evaluate`, `compare` and `calibrate`: models measured against labels."""

from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any, Literal

import pipeline
from pipeline._cli import options
from pipeline._cli.command import command
from pipeline._cli.options import REQUIRED, argument, option, switch
from pipeline._cli.terminal import Terminal

_SCORING = {
    "annotations": option(list[Path], "FILE", "The labels to measure against. Repeatable.", REQUIRED),
    "ties": option(
        Literal["hit", "miss"],
        "hit|miss",
        "How an IoU exactly at a threshold counts; by default as the run's preset says, else hit.",
    ),
    "skip_missing": switch("Leave out videos without features, which otherwise count as misses."),
}
_FILES = {
    "write_predictions": option(Path, "FILE", "Write the answers as JSON Lines."),
    "write_submission": option(Path, "FILE", "Write the answers in QVHighlights' format. Needs no labels."),
    "write_scores": option(Path, "FILE", "Write each query's IoU to a .csv."),
    "report": option(Path, "FILE", "Write an HTML report with the worst misses."),
}
_HEADER = ["Labels", "Constants", "mIoU", "Right", "Mean score", "Found", "Found if absent", "Own video first"]


@command(
    **_SCORING,
    predictions=option(Path, "FILE", "Score these predictions, or any table of events, in place of a model's."),
    features=options.FEATURES,
    train_annotations=option(Path, "FILE", "Labels that the best fixed span is taken from; by default the run's."),
    shuffle_queries=switch("Give each pair another's query, to see how much the words matter."),
    **_FILES,
    **options.only(options.SEARCH, "run", "zero_shot", "by", *options.VLM),
    **options.COMPUTE,
)
def evaluate(terminal: Terminal, opened: "pipeline.Workspace", **keywords: Any) -> None:
    """Score a run, zero-shot or predictions against annotations."""
    from pipeline._output.report import agreement_tables, caption, footnotes, length_table, metrics_table

    result = opened.evaluate(**keywords)
    if result.metrics:
        _show_tables(terminal, caption(result), metrics_table(result), length_table(result), *agreement_tables(result))
        terminal.line("\n".join(["", *footnotes(result)]))
    else:
        terminal.line(f"{result.model} answered the queries. They have no labels, so nothing is scored.")
    for path in filter(None, map(keywords.get, _FILES)):
        terminal.say(f"Wrote {path}")
    terminal.finish(asdict(result), failed=bool(result.missing_videos) and not keywords["skip_missing"])


@command(
    runs=argument(list[str], "RUN...", "Runs or checkpoints. A name that was given --seeds means them all."),
    **_SCORING,
    metric=option(list[str], "NAME", "A metric of evaluate; by default three. Repeatable."),
    report=option(list[Path], "FILE", "Write the tables as Markdown (.md) or LaTeX (.tex). Repeatable."),
    **options.COMPUTE,
)
def compare(terminal: Terminal, opened: "pipeline.Workspace", **keywords: Any) -> None:
    """Compare runs with each other, zero-shot and the blind baselines."""
    from pipeline._output.comparison import caption, tables

    result = opened.compare(**keywords)
    _show_tables(terminal, caption(result), *tables(result))
    for path in keywords["report"] or ():
        terminal.say(f"Wrote {path}")
    terminal.finish(asdict(result), failed=bool(result.missing_videos) and not keywords["skip_missing"])


@command(
    annotations=option(list[Path], "FILE", "Labels of one kind of footage. Repeatable.", REQUIRED),
    features=options.SEARCH["features"],
    afresh=switch("Start from unfitted constants, and not from the shipped ones."),
    **options.COMPUTE,
)
def calibrate(terminal: Terminal, opened: "pipeline.Workspace", **keywords: Any) -> None:
    """Fit zero-shot's constants to labels, for this workspace and backbone."""
    result = opened.calibrate(**keywords)
    rows = [
        [name, which, *(f"{value:.1f}" for value in astuple(figures[name]))]
        for name in result.after
        for which, figures in (("before", result.before), ("fitted", result.after))
    ]
    terminal.table(_HEADER, rows, "<<>>>>>>")
    terminal.line("\nIn percent. Fitted figures are cross-validated by video. Right is an IoU over 0.5.")
    terminal.say(f"Wrote {result.path}. This workspace's {result.model} uses it until it is deleted.")
    terminal.finish(asdict(result))


def _show_tables(terminal: Terminal, caption: str, *tables: list[list[str]]) -> None:
    terminal.line(caption)
    for header, *rows in tables:
        terminal.line()
        terminal.table(header, rows, "<" + ">" * (len(header) - 1))
