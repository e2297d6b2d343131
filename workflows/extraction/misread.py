"""Removing what an earlier release stored from a video that it misread, so that it is made again."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

from extractors.errors import VideoError
from extractors.video.editing import MediaInfo, describe_media
from workflows.workspace.artifacts import ArtifactStore
from workflows.workspace.context import Context
from workflows.workspace.progress import some_of
from workflows.workspace.videos import VideoFile

# A header's duration and a measured one differ by less than this.
_SLACK_SECONDS = 1.0


def drop_misread(context: Context, stores: Sequence[ArtifactStore], videos: Sequence[VideoFile]) -> bool:
    """Whether anything was removed. Each earlier file is compared once with its video, when that is on disk."""
    on_disk = {video.id: video for video in videos if video.size_bytes}
    earlier = [(store, *each) for store in stores for each in store.read_earlier(on_disk).items()]
    if not earlier:
        return False
    misread: dict[str, None] = {}
    with context.decoder() as decoder, context.progress.task("Checking", len(earlier), "stored files") as advance:
        describe = cache(partial(describe_media, decoder))
        for store, key, details in earlier:
            video = on_disk[key.partition(".")[0]]
            with suppress(VideoError, OSError):  # A read-only workspace keeps what it has.
                if _is_wrong(store, details, describe(video.path)):
                    store.remove(key)
                    (context.workspace.previews / f"{video.id}.mp4").unlink(missing_ok=True)
                    misread[video.path] = None
                elif store.id == "streams":  # Embedded subtitles are parsed differently now, and cost little.
                    store.remove(key)
                else:
                    store.confirm(key)
            advance(1)
    if misread:
        context.progress.say(f"An earlier release may have misread {some_of(list(misread))}, so that is done again.")
    return bool(misread)


def _is_wrong(store: ArtifactStore, details: dict[str, Any], media: MediaInfo) -> bool:
    """Bare streams, broadcasts with gaps, and videos with more sound than picture got a wrong length."""
    record = details.get("stored") or details["record"]
    if abs(record["duration_seconds"] - media.duration_seconds) > _SLACK_SECONDS:
        return True
    if store.id.startswith("speech-"):
        # Only one track was heard, and two channels could cancel each other out.
        return media.sound_tracks > 1 or (media.channels > 1 and not record["fingerprints"])
    return media.is_transparent_or_cropped and store.id not in ("streams", "sidecars")
