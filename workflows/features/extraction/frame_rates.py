"""The frame rate that a user states for cameras' bare streams, which often carry none."""

from collections.abc import Sequence
from pathlib import Path

from extractors.errors import Option, Remedy
from extractors.video import ASSUMED_FRAME_RATE_WARNING, BARE_STREAM_SUFFIXES
from workflows.features.store import FeatureFile, feature_sets, key_of
from workflows.library.scan import VideoFile
from workflows.workspace.context import Context


def state_frame_rate(context: Context, videos: Sequence[VideoFile]) -> None:
    """Remember the command's rate for these videos, and drop what was made of them at another one."""
    workspace, rate = context.workspace, context.compute.frame_rate
    if rate is None:
        return
    bare = [video for video in videos if Path(video.path).suffix.lower() in BARE_STREAM_SUFFIXES]
    if not bare:
        context.progress.warn("The frame rate is not used, since none of the videos is a bare stream.")
    known = workspace.recall("frame-rates") or {}
    changed = [video for video in bare if known.get(video.id) != rate]
    for video in changed:
        (workspace.previews / f"{video.id}.mp4").unlink(missing_ok=True)
    for features in feature_sets(workspace) if changed else ():
        for key in {key_of(video.id, fast) for video in changed for fast in (False, True)} & features.stored().keys():
            features.remove(key)
    if changed:
        workspace.remember("frame-rates", known | {video.id: rate for video in changed})


def show_warnings(context: Context, video: VideoFile, stored: FeatureFile) -> None:
    """What the decoder had to say about a video."""
    for warning in stored.warnings:
        remedy = Remedy("State its rate with {}.", Option("frame_rate"))
        context.progress.warn(
            f"{video.path}: {warning.rstrip('.')}.", remedy if ASSUMED_FRAME_RATE_WARNING in warning else None
        )
