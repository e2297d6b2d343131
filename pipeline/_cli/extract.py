"""`pipeline extract`."""

import re
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from pipeline._cli import options
from pipeline._cli.terminal import Terminal

if TYPE_CHECKING:
    from pipeline import Workspace


class Decoder(StrEnum):
    auto = "auto"
    decord = "decord"
    pyav = "pyav"


def _shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)) or not 1 <= int(match[1]) <= int(match[2]):
        raise BadParameter(f"{text!r} is not K/N with K from 1 to N, such as 2/8.", param_hint="--shard")
    return int(match[1]), int(match[2])


def extract(
    terminal: Terminal,
    videos: options.Videos = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="See `pipeline backbones`. By default the last one, at first c3d.")
    ] = None,
    stride: options.Stride = None,
    layer: Annotated[str | None, Option(metavar="NAME", help="For c3d: fc7 or fc6.")] = None,
    channel_order: Annotated[
        str | None, Option(metavar="ORDER", help="rgb or bgr, where the weights' usual order is in doubt.")
    ] = None,
    decoder: Annotated[
        Decoder, Option(metavar="auto|decord|pyav", help="auto: decord where it is known to be right, else PyAV.")
    ] = Decoder.auto,
    speech: Annotated[
        bool | None,
        Option("--speech/--no-speech", help="Transcribe videos without subtitles, and take audio files. Remembered."),
    ] = None,
    speech_model: options.SpeechModel = None,
    language: options.Language = None,
    text: Annotated[bool | None, Option("--text/--no-text", help="Read on-screen text (an extra). Remembered.")] = None,
    frame_rate: options.FrameRate = None,
    jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Workers; by default one, or one for each GPU.")
    ] = None,
    shard: Annotated[str | None, Option(metavar="K/N", help="Take only share K of N, balanced by size.")] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Work on a Ray cluster; local starts one.")] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Try videos that failed before again.")] = False,
    device: options.Device = "auto",
    opened: "Workspace" = options.COMPUTE.only("weights", "fast"),
) -> None:
    """Turn videos into features, skipping those that are done."""
    share = None if shard is None else _shard(shard)
    recipe: dict[str, Any] = {
        "backbone": backbone,
        "stride": stride,
        "layer": layer,
        "channel_order": channel_order,
    }
    recipe |= {"speech": speech, "text": text, "speech_model": speech_model, "language": language}
    workers: dict[str, Any] = {"jobs": jobs, "shard": share, "ray": ray, "device": device}
    result = opened.extract(
        videos or None, decoder=decoder.value, frame_rate=frame_rate, retry_failed=retry_failed, **recipe, **workers
    )
    for failure in result.failed:
        terminal.say(f"Failed: {failure}")
    if result.failed:
        terminal.say("A failed video is tried again when its file changes, or with --retry-failed.")
    counts = f"{result.extracted:,} extracted, {result.cached:,} cached, {len(result.failed):,} failed"
    terminal.line(f"{counts}, with {result.backbone}.")
    if worded := [f"{count:,} {source}" for source, count in result.tracks.items() if count or source != "subtitles"]:
        terminal.line(f"Videos with words: {', '.join(worded)}.")
    if result.extracted or result.cached:
        from extractors.backbones import has_text_tower

        ask = '`pipeline search "a sentence"`, or with labels ' if has_text_tower(result.backbone) else ""
        terminal.line(f"Next: {ask}`pipeline train`.")
    terminal.finish(asdict(result), failed=bool(result.failed))
