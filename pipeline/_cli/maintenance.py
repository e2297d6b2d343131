"""`pipeline status`, `pipeline library` and `pipeline clean`."""

from collections import Counter
from dataclasses import asdict
from operator import itemgetter
from pathlib import Path
from typing import Any

import pipeline
from grounding.timecodes import format_duration
from pipeline._cli.command import command
from pipeline._cli.options import FILTER, option, switch
from pipeline._cli.terminal import Terminal
from workflows.workspace.progress import counted

_MOST_FAILURES_SHOWN = 20
_SET_COUNTS = ("done", "fast", "partial", "missing")


@command()
def status(terminal: Terminal, opened: "pipeline.Workspace") -> None:
    """Show the stages, features, tracks, runs and disk use."""
    report = asdict(opened.status())
    if not opened.path.exists():
        terminal.line(f"There is no workspace at {report['workspace']} yet. `pipeline extract --videos DIR` makes one.")
        terminal.finish(report)
        return
    stages, disk = report["stages"], report["disk_bytes"]
    terminal.line(f"Workspace {report['workspace']}\n")
    counts = ([name, stage["done"], stage["stale"], len(stage["failed"])] for name, stage in stages.items())
    terminal.table(["stage", "done", "stale", "failed"], counts, "<>>>")
    if report["features"]:
        terminal.line()
        sets = (
            [*(own[key] for key in _SET_COUNTS), _length(own["seconds"]), own["description"], own["id"]]
            for own in report["features"]
        )
        terminal.table(["videos", *_SET_COUNTS[1:], "length", "features", "id"], sets, ">>>>><<")
    if report["tracks"]:
        terminal.line()
        header = ["videos", "with words", "missing", "length", "track", "id"]
        terminal.table(header, map(_track_row, report["tracks"]), ">>>><<")
    if report["runs"]:
        terminal.line()
        terminal.table(
            ["run", "model", "features", "state", "val mIoU", "zero-shot"], map(_run_row, report["runs"]), "<<<<>>"
        )
    failures = [(name, failure) for name, stage in stages.items() for failure in stage["failed"]]
    terminal.line()
    for name, failure in failures[:_MOST_FAILURES_SHOWN]:
        item = "" if failure["item"] in failure["error"] else f"{failure['item']}: "
        terminal.line(f"Failed in {name}: {item}{failure['error']}")
    if len(failures) > _MOST_FAILURES_SHOWN:
        terminal.line(f"And {len(failures) - _MOST_FAILURES_SHOWN:,} more, which --json lists.")
    parts = ", ".join(f"{name} {_size(size)}" for name, size in disk.items() if size >= 100_000)
    terminal.line(f"Disk: {_size(sum(disk.values()))}" + (f" ({parts})" if parts else ""))
    terminal.finish(report)


@command(
    list_=switch("List the videos, with their length, date, tracks and state. Any filter does so too."),
    **FILTER,
    forget=option(list[Path], "PATH", "Stop searching this folder. Its features stay. Repeatable."),
)
def library(
    terminal: Terminal, opened: "pipeline.Workspace", list_: bool, forget: list[Path] | None, **filters: Any
) -> None:
    """List the folders or the videos that a search covers, or forget a folder."""
    folders = opened.library(forget=forget)
    if list_ or any(value is not None for value in filters.values()):
        _list_videos(terminal, opened.videos(**filters))
        return
    rows = [[folder.videos, folder.path + ("" if folder.reachable else " (can't be reached)")] for folder in folders]
    if rows:
        terminal.table(["videos", "folder"], rows, "><")
    else:
        terminal.line("The library is empty. `pipeline extract --videos DIR` adds a folder.")
    terminal.finish({"folders": list(map(asdict, folders))})


@command(
    unused=switch("Also features and tracks of videos that have changed or gone."),
    caches=switch("Also pooled clips, cached replies, the search index, previews and finished runs' optimizer state."),
    features=option(list[str], "NAME", "Also this feature set, or recognised track by id. Repeatable."),
    dry_run=switch("Only say what would go."),
)
def clean(terminal: Terminal, opened: "pipeline.Workspace", dry_run: bool, **keywords: Any) -> None:
    """Remove what stopped commands left behind. Labels and checkpoints always stay."""
    removals = opened.clean(dry_run=dry_run, **keywords)
    sizes: Counter[str] = Counter()
    for removal in removals:
        sizes[removal.reason] += removal.size_bytes
    for reason, size in sizes.items():
        terminal.line(f"{'Would remove' if dry_run else 'Removed'} {_size(size)}: {reason}")
        for video in sorted({one.video for one in removals if one.video and one.reason == reason}):
            terminal.line(f"  {video}")
    if not removals:
        terminal.line("Nothing to remove.")
    paths, videos = [str(one.path) for one in removals], sorted({one.video for one in removals if one.video})
    terminal.finish({"removed": paths, "videos": videos, "bytes": sizes.total(), "dry_run": dry_run})


def _list_videos(terminal: Terminal, state: "pipeline.LibraryState") -> None:
    rows = [
        [_length(own.duration or 0), (own.recorded or "-")[:10], " ".join(own.tracks) or "-", own.state, name]
        for own in state.videos
        for name in (own.name, *own.copies)
    ]
    if rows:
        terminal.table(["length", "recorded", "tracks", "state", "video"], sorted(rows, key=itemgetter(-1)), "><<<<")
    seconds = sum(own.duration or 0 for own in state.videos)
    terminal.line(
        f"{counted(len(state.videos), 'video')}, {format_duration(seconds)}; the states are for {state.model}."
    )
    failed = [f"{own.name}: {own.reason}" for own in state.videos if own.state == "failed"]
    terminal.list_failures("Failed", [*failed, *state.unreadable], _MOST_FAILURES_SHOWN)
    terminal.list_failures("Can't be reached", [folder.path for folder in state.unreachable])
    terminal.finish(asdict(state))


def _track_row(own: dict[str, Any]) -> list[object]:
    name = f"{own['track']}, " + (f"by {own['model']}" if own["model"] else own["source"])
    return [own["done"], own["with_words"], own["missing"], _length(own["seconds"]), name, own["id"]]


def _run_row(run: dict[str, Any]) -> list[str]:
    scores = run.get("validation"), run.get("baselines", {}).get("zero_shot")
    figures = [f"{own['mIoU']:.1f}" if own else "-" for own in scores]
    return [run["name"], run.get("model", "-"), run.get("features", "-"), run["state"], *figures]


def _length(seconds: float) -> str:
    return format_duration(seconds) if seconds else "-"


def _size(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:,.1f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:,.1f} MB"
