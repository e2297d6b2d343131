"""Which subtitle files belong to a video: `talk.srt` or `talk.en.vtt` beside `talk.mp4`, or in Subs/."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from extractors.video.formats import AUDIO_SUFFIXES, SUBTITLE_SUFFIXES, VIDEO_SUFFIXES
from workflows.workspace.videos import VideoFile, suffix_of

_MEDIA_SUFFIXES = VIDEO_SUFFIXES | AUDIO_SUFFIXES
# After the video's name come languages, titles and numbers: .en.0, .English Commentary.en, .en[cc]. Without a word
# among them, as in talk.2.srt, it names another video.
_WORD = re.compile(r"\.[^\W\d_]{2,}(?![^\W_])")
# Forced subtitles hold only the few lines in a foreign language.
_FORCED = re.compile(r"[._\[(](?:forced|foreign)[.\])]", re.IGNORECASE)
_FOLDERS = ("subs", "subtitles")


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
    names = _listed(folder)
    files = [name for name in names if suffix_of(name) in SUBTITLE_SUFFIXES]
    for subs in (name for name in names if name.lower() in _FOLDERS):
        inside = (path.relative_to(folder) for depth in ("*", "*/*") for path in Path(folder, subs).glob(depth))
        files += [str(path) for path in inside if path.suffix.lower() in SUBTITLE_SUFFIXES]
    if not files:
        return {}
    media = {*videos, *(name for name in names if suffix_of(name) in _MEDIA_SUFFIXES)}
    owners = {owner for name in media for owner in _names_of(name)}
    found = defaultdict(list)
    for file in files:
        *above, name = Path(_folded(file)).parts
        # Subs/talk/2_English.srt is talk.mp4's, and so is Subs/2_English.srt if no other video is there.
        if len(above) == 2 or (above and len(media) == 1 and re.match(r"\d+_[^\W\d_]", name)):
            name = f"{above[1] if len(above) == 2 else _folded(videos[0])}.subs.{name}"
        owner = stem = name.rpartition(".")[0]
        while owner not in owners and "." in owner:
            owner = owner.rpartition(".")[0]
        if (owner == stem or _WORD.search(stem, len(owner))) and not _FORCED.search(name, len(owner)):
            found[owner].append(file)
    return found


def _listed(folder: str) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []


def _names_of(video: str) -> set[str]:
    name = _folded(video)
    return {name, name.rpartition(".")[0] or name}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
