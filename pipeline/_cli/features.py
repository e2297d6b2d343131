"""`pipeline extract`, `import` and `export`: features into a workspace, and out of it."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from typer import BadParameter

import pipeline
from pipeline._cli import options
from pipeline._cli.command import command
from pipeline._cli.options import argument, option, switch
from pipeline._cli.terminal import Terminal
from workflows.workspace.errors import PipelineError

_STRIDE = option(float, "SECONDS", "The time from one row to the next.")


def _shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)) or not 1 <= int(match[1]) <= int(match[2]):
        raise BadParameter(f"{text!r} is not K/N with K from 1 to N, such as 2/8.")
    return int(match[1]), int(match[2])


@command(
    videos=options.VIDEOS,
    backbone=option(str, "NAME", "See `pipeline backbones`. By default the last one, at first c3d."),
    stride=_STRIDE,
    layer=option(str, "NAME", "For c3d: fc7 or fc6."),
    channel_order=option(str, "ORDER", "rgb or bgr, where the weights' usual order is in doubt."),
    decoder=option(
        Literal["auto", "decord", "pyav"],
        "auto|decord|pyav",
        "auto: decord where it is known to be right, else PyAV.",
        "auto",
    ),
    speech=option(
        bool,
        None,
        "Transcribe videos without subtitles, and take audio files. Remembered.",
        flag="--speech/--no-speech",
    ),
    **options.SPEECH,
    text=option(bool, None, "Read on-screen text (an extra). Remembered.", flag="--text/--no-text"),
    frame_rate=options.FRAME_RATE,
    jobs=option(int, "N", "Workers; by default one, or one for each GPU.", min=1),
    shard=option(str, "K/N", "Take only share K of N, balanced by size.", parser=_shard),
    ray=option(str, "ADDRESS", "Work on a Ray cluster; local starts one."),
    retry_failed=switch("Try videos that failed before again."),
    watch=switch("Go on, at low priority, and extract files as they arrive or change."),
    **options.COMPUTE,
)
def extract(terminal: Terminal, opened: "pipeline.Workspace", watch: bool, **keywords: Any) -> None:
    """Turn videos into features, skipping those that are done."""
    if watch:
        _watch(terminal, opened, **keywords)
    _show(terminal, result := opened.extract(**keywords))
    if result.extracted or result.cached:
        from extractors.backbones import has_text_encoder

        ask = '`pipeline search "a sentence"`, or with labels ' if has_text_encoder(result.backbone) else ""
        terminal.line(f"Next: {ask}`pipeline train`.")
    terminal.finish(asdict(result), failed=bool(result.failed))


def _watch(terminal: Terminal, opened: "pipeline.Workspace", videos: list[Path] | None, **keywords: Any) -> None:
    """It ends only when it is stopped. The first pass refuses wrong options, and later errors are warnings."""
    from extractors.processes import lower_priority

    lower_priority()
    keywords["watching"] = True
    opened.library(add=videos)
    _show(terminal, last := opened.extract(videos, **keywords))
    terminal.finish(asdict(last))
    terminal.say("Watching for new and changed files. Ctrl-C stops it.")
    keywords["retry_failed"] = False
    for _ in filter(None, opened.watch().follow(from_nothing=True)):
        try:
            reachable = [path for path in videos or () if path.exists()] or videos
            result = opened.extract(reachable, **keywords)
        except PipelineError as error:
            terminal.warn(str(error))
            continue
        if result.extracted or result.failed != last.failed:
            _show(terminal, last := result)
            terminal.finish(asdict(result))


def _show(terminal: Terminal, result: "pipeline.Extraction") -> None:
    terminal.list_failures("Failed", result.failed)
    if result.failed:
        terminal.say("A failed video is tried again when its file changes, or with --retry-failed.")
    counts = f"{result.extracted:,} extracted, {result.cached:,} cached, {len(result.failed):,} failed"
    terminal.line(f"{counts}, with {result.backbone}.")
    if worded := [f"{count:,} {source}" for source, count in result.tracks.items() if count or source != "subtitles"]:
        terminal.line(f"Videos with words: {', '.join(worded)}.")


@command(
    source=argument(Path, "FILE_OR_DIR", "An HDF5 or .pt file, or a folder of .npy, .npz or .pt."),
    name=option(str, "NAME", "What --features will call them; by default the file's name."),
    stride=_STRIDE,
    recipe=option(str, "FILE_OR_NAME", "Only if they are exactly this backbone's or recipe's features."),
)
def import_(terminal: Terminal, opened: "pipeline.Workspace", **keywords: Any) -> None:
    """Bring in features that were extracted elsewhere."""
    result = opened.import_features(**keywords)
    terminal.list_failures("Failed", result.failed)
    terminal.line(
        f"{result.imported:,} imported, {result.cached:,} cached, {len(result.failed):,} failed, as {result.name}."
    )
    terminal.finish(asdict(result), failed=bool(result.failed))


@command(
    destination=argument(Path, "FILE_OR_DIR", "A new .h5 or .hdf5 file, or a new folder for .npz files."),
    features=options.FEATURES,
    clips=option(int, "N", "Pool each video to this many rows."),
    stride=option(float, "SECONDS", "Pool to one row for each such time."),
    key=option(str, "NAME", "The array's name in each video's HDF5 group or .npz file."),
    fast=switch("Also take features that were extracted with --fast."),
)
def export(terminal: Terminal, opened: "pipeline.Workspace", **keywords: Any) -> None:
    """Write a feature set for other programs, under the videos' names."""
    result = opened.export_features(**keywords)
    terminal.list_failures("Failed", result.failed)
    terminal.line(f"{result.exported:,} exported, {len(result.failed):,} failed, to {result.path}.")
    terminal.finish(asdict(result), failed=bool(result.failed))
