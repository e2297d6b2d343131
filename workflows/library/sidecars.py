"""Which subtitle files belong to a video: `talk.srt`, `talk.en.vtt` or `talk.mp4.srt` beside `talk.mp4`."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from extractors.video.formats import AUDIO_SUFFIXES, SUBTITLE_SUFFIXES, VIDEO_SUFFIXES
from workflows.workspace.videos import VideoFile, suffix_of

_MEDIA_SUFFIXES = VIDEO_SUFFIXES | AUDIO_SUFFIXES
# A language or a remark at the end of a name: .en, .pt-br, .english, .sdh. With a number it names another video.
_TAG = re.compile(r"\.[^\W\d_]{2,}(?:[-_]\w+)*$")


def find_sidecars(videos: Iterable[VideoFile]) -> dict[str, list[str]]:
    """By a video's path, those of its subtitle files, the plainest name first. Each folder is listed once."""
    by_folder = defaultdict(list)
    for video in videos:
        folder, name = os.path.split(video.path)
        by_folder[folder].append((name, video.path))
    found = {}
    for folder, named in by_folder.items():
        by_owner = _subtitles_in(folder, [name for name, _ in named])
        for name, path in named if by_owner else ():
            if own := [file for owner in _names_of(name) for file in by_owner.get(owner, ())]:
                found[path] = [os.path.join(folder, file) for file in sorted(own, key=lambda file: (len(file), file))]  # noqa: PTH118
    return found


def _subtitles_in(folder: str, videos: list[str]) -> dict[str, list[str]]:
    """By the name that owns them. That is the longest that fits, so `talk.intro.srt` goes to `talk.intro.mp4`."""
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError:
        return {}
    # Forced subtitles hold only the few lines in a foreign language.
    files = [name for name in names if suffix_of(name) in SUBTITLE_SUFFIXES and ".forced." not in name.lower()]
    if not files:
        return {}
    media = {*videos, *(name for name in names if suffix_of(name) in _MEDIA_SUFFIXES)}
    owners = {owner for name in media for owner in _names_of(name)}
    found = defaultdict(list)
    for file in files:
        owner = _folded(file).rpartition(".")[0]
        while owner not in owners and _TAG.search(owner):
            owner = owner.rpartition(".")[0]
        found[owner].append(file)
    return found


def _names_of(video: str) -> set[str]:
    name = _folded(video)
    return {name, name.rpartition(".")[0] or name}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
