"""The commands that bring features into a workspace."""

import dataclasses
import math
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pipeline._cli import options
from pipeline._cli.terminal import running


class Decoder(StrEnum):
    auto = "auto"
    decord = "decord"
    pyav = "pyav"


def _positive(seconds: float | None) -> float | None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise typer.BadParameter(f"{seconds:g} is not a number of seconds above 0.")
    return seconds


def _shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)) or not 1 <= int(match[1]) <= int(match[2]):
        raise typer.BadParameter(f"{text!r} is not K/N with K from 1 to N, such as 2/8.", param_hint="--shard")
    return int(match[1]), int(match[2])


Stride = Annotated[
    float | None, Option(metavar="SECONDS", callback=_positive, help="The time from one row to the next.")
]


def extract(
    videos: options.Videos = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="See `pipeline backbones`. By default the last one, at first c3d.")
    ] = None,
    weights: options.Weights = None,
    stride: Stride = None,
    layer: Annotated[str | None, Option(metavar="NAME", help="For c3d: fc7 or fc6.")] = None,
    channel_order: Annotated[
        str | None, Option(metavar="ORDER", help="rgb or bgr, where the weights' usual order is in doubt.")
    ] = None,
    decoder: Annotated[
        Decoder, Option(metavar="auto|decord|pyav", help="auto: decord where it is known to be right, else PyAV.")
    ] = Decoder.auto,
    frame_rate: options.FrameRate = None,
    fast: options.Fast = False,
    jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Workers; by default one, or one for each GPU.")
    ] = None,
    shard: Annotated[str | None, Option(metavar="K/N", help="Take only share K of N, balanced by size.")] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Work on a Ray cluster; local starts one.")] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Try videos that failed before again.")] = False,
    device: options.Device = "auto",
    workspace: options.Workspace = None,
    json: options.Json = False,
    debug: options.Debug = False,
) -> None:
    """Turn videos into features, skipping those that are done."""
    share = None if shard is None else _shard(shard)
    with running(
        workspace,
        json,
        debug,
        device=device,
        weights=weights,
        fast=fast,
        decoder=decoder.value,
        jobs=jobs,
        ray_address=ray,
        retry_failed=retry_failed,
        frame_rate=frame_rate,
    ) as (context, terminal):
        from workflows.features.extraction import request

        result = request.extract(
            context, videos or [], request.RecipeChoice(backbone, stride, layer, channel_order), share
        )
        for failure in result.failed:
            terminal.say(f"Failed: {failure}")
        if result.failed:
            terminal.say("A failed video is tried again when its file changes, or with --retry-failed.")
        kind, failed = result.features.kind, [dataclasses.asdict(failure) for failure in result.failed]
        terminal.line(f"{result.extracted:,} extracted, {result.cached:,} cached, {len(failed):,} failed: {kind}")
        summary = {"extracted": result.extracted, "cached": result.cached, "failed": failed}
        terminal.finish(summary | {"features": kind.id, "backbone": kind.name}, failed=bool(failed))


def import_(
    source: Annotated[Path, Argument(metavar="FILE_OR_DIR", help="An HDF5 file, or a folder of .npy or .npz files.")],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="What --features will call them; by default the file's name.")
    ] = None,
    stride: Stride = None,
    recipe: Annotated[
        str | None,
        Option(metavar="FILE_OR_NAME", help="Only if they are exactly this backbone's or recipe's features."),
    ] = None,
    workspace: options.Workspace = None,
    json: options.Json = False,
    debug: options.Debug = False,
) -> None:
    """Bring in features that were extracted elsewhere."""
    with running(workspace, json, debug) as (context, terminal):
        from workflows.features.importing import import_features

        result = import_features(context.workspace, source, terminal, name, stride, recipe)
        for failure in result.failed:
            terminal.say(f"Failed: {failure}")
        kind, failed = result.features.kind, [dataclasses.asdict(failure) for failure in result.failed]
        terminal.line(f"{result.imported:,} imported, {result.cached:,} cached, {len(failed):,} failed: {kind}")
        summary = {"imported": result.imported, "cached": result.cached, "failed": failed, "name": kind.name}
        terminal.finish(summary, failed=bool(failed))


def backbones(workspace: options.Workspace = None, json: options.Json = False, debug: options.Debug = False) -> None:
    """List the networks that turn video into features."""
    with running(workspace, json, debug) as (_, terminal):
        from extractors.backbones import catalogue

        def figure(value: float, name: str) -> str:
            return "varies" if ":" in name else f"{value:,.4g}"

        terminal.table(
            ["name", "width", "MB", "GFLOP per video second", "answers untrained", "licence of the weights"],
            (
                [
                    info.name,
                    *(
                        figure(value, info.name)
                        for value in (info.dimension, info.download_megabytes, info.gflops_per_video_second)
                    ),
                    "yes" if info.has_text_tower else "no",
                    info.licence,
                ]
                for info in catalogue()
            ),
            "<>>><<",
        )
        terminal.finish({"backbones": [dataclasses.asdict(info) for info in catalogue()]})
