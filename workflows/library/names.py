"""Which video a name means: annotations and imported features give a path, a file name or a stem."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from extractors.video.formats import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from workflows.workspace.errors import InputError
from workflows.workspace.videos import VideoFile

_SUFFIXES = VIDEO_SUFFIXES | AUDIO_SUFFIXES


def match_names(
    names: Iterable[str], videos: Iterable[VideoFile], strict: bool = True, roots: Sequence[Path] = ()
) -> dict[str, VideoFile]:
    """The video for each name that has one. A name that fits two different videos equally well has none.

    If `strict`, that is an error. A name's folders must all agree with the video's. Of a path from another machine,
    only those below one of the `roots` must.
    """
    candidates = defaultdict(list)
    for video in videos:
        # Label Studio renames an upload as Django does: "my clip (1).mp4" becomes "my_clip_1.mp4".
        for key in {(own := _key(video.path)), re.sub(r"[^-\w.]", "", own.replace(" ", "_"))}:
            candidates[key].append(video)
    asked = defaultdict(list)
    for name in dict.fromkeys(names):
        asked[_key(name)].append(name)

    found, ambiguous = {}, []
    for key, alike in asked.items():
        # Where two folders are named for one file name, the folder matters, and the name alone won't do.
        folders_matter = len({tuple(_parts(name)[:-1]) for name in alike} - {()}) > 1
        for name in alike:
            folders, below = len(_parts(name)) - 1, roots if _is_foreign(name) else ()
            fits = [
                (fit, video)
                for video in candidates[key]
                if (fit := _fit(name, video.path))[0] >= min(folders, max(_depth(video.path, below), folders_matter))
            ]
            best = [video for fit, video in fits if fit == max(fit for fit, _ in fits)]
            if len({video.id for video in best}) > 1:
                ambiguous.append(f"{name!r} could be {' or '.join(video.path for video in best[:3])}.")
            elif best:
                found[name] = best[0]
    if ambiguous and strict:
        raise InputError("\n".join([*ambiguous[:20], "Add the folder or the suffix to the name."]))
    return found


def _is_foreign(name: str) -> bool:
    """An address, or a full path from elsewhere. One that lacks only its last folder here is a missing video's."""
    is_full = re.match(r"[/\\]|[A-Za-z]+:[/\\]", name)
    above = Path(name).parent.parent
    return bool(is_full) and not (above.is_absolute() and above.name and os.path.isdir(above))  # noqa: PTH112


def _depth(path: str, roots: Sequence[Path]) -> int:
    """How many folders lie between the file and the outermost root that holds it. Without one, all of them."""
    inside = [Path(path).relative_to(root) for root in roots if Path(path).is_relative_to(root)]
    return max((max(len(own.parts), 1) for own in inside), default=len(_parts(path))) - 1


def _parts(name: str) -> list[str]:
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".", "..")] or [name]


def _stem(file_name: str) -> str:
    stem, _, suffix = file_name.rpartition(".")
    return stem if stem and f".{suffix.lower()}" in _SUFFIXES else file_name


def _key(name: str) -> str:
    # ActivityNet's labels put "v_" before ids that its downloaders leave bare.
    return _stem(_parts(name)[-1]).casefold().removeprefix("v_")


def _fit(name: str, path: str) -> tuple[int, bool, bool]:
    """How many folders agree, from the file outwards; then whether the file name and the stem do, to the letter."""
    (*asked_folders, asked), (*folders, file_name) = _parts(name), _parts(path)
    pairs = list(zip(reversed(asked_folders), reversed(folders), strict=False))
    agreeing = next((count for count, (a, b) in enumerate(pairs) if a.casefold() != b.casefold()), len(pairs))
    return agreeing, asked == file_name, _stem(asked) == _stem(file_name)
