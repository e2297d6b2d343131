"""`pipeline code`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pipeline
from grounding.timecodes import format_duration
from pipeline._cli import options
from pipeline._cli.command import command
from pipeline._cli.options import argument, option, switch
from pipeline._cli.queries import QUERIES_FILE, read_queries
from pipeline._cli.terminal import Terminal
from workflows.workspace.progress import counted


@command(
    codes=argument(list[str], "CODE...", "Codes or sentences; by default the codes of the newest run of codes.", None),
    file=QUERIES_FILE,
    out=option(Path, "DIR", "The folder for the events, the summary and the ethogram.", Path("coded")),
    elan=switch("Also write an .eaf file for each video."),
    boris=switch("Also write a table for each video that BORIS imports."),
    to_check=option(int, "N", "How many doubtful events to list in to-check.csv.", 100, min=0),
    videos=options.VIDEOS,
    **options.FILTER,
    **options.only(options.SEARCH, "run", "zero_shot", "features", "min_score", "ignore_labels"),
    **options.COMPUTE,
)
def code(
    terminal: Terminal, opened: "pipeline.Workspace", codes: list[str] | None, file: Path | None, **keywords: Any
) -> None:
    """Find every occurrence of each code in every video, and write them as tables."""
    done = opened.code(read_queries(codes or [], file, False, terminal) if codes or file else None, **keywords)
    terminal.list_failures("Not coded", done.left_out)
    terminal.line(f"{counted(len(done.durations_seconds), 'video')}, coded by {done.model}")
    rows = []
    for name in done.codes:
        own = [total for total in done.summary if total.code == name]
        count, confirmed = sum(total.count for total in own), sum(total.confirmed for total in own)
        rows.append([name, count - confirmed, confirmed, format_duration(sum(total.total_seconds for total in own))])
    terminal.table(["code", "predicted", "confirmed", "time"], rows, "<>>>")
    terminal.say(f"Wrote {counted(len(done.files), 'file')} to {keywords['out']}.")
    if done.to_check:
        table = keywords["out"] / "to-check.csv"
        terminal.line(f"Next: write yes or no under `correct` in {table}. Then `pipeline train`, and code again.")
    terminal.finish(asdict(done), failed=bool(done.left_out))
