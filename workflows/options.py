"""A search's options. The commands' flags, Python's keywords and the page's requests all follow from these fields."""

import math
import os
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, cast

from extractors.errors import Option, Remedy
from workflows.workspace.errors import InputError

TRACKS = ("picture", "speech", "text")
# The options that choose among the videos of a library.
FILTERS = ("folder", "exclude", "name", "since", "until")
MOST_MOMENTS = 1000
# A count that no library reaches.
_EVERY_MOMENT = 10**9
_USUAL_MOMENTS = 10
# In a search, one video gets this many of every ten moments at most.
_PER_VIDEO = 3


def _option(help: str, metavar: str | None = None, default: Any = None, on_page: bool = True) -> Any:
    """A request to the page's server may name no file and no other server, so those options are not `on_page`."""
    return field(default=default, metadata={"help": help, "metavar": metavar, "on_page": on_page})


@dataclass(frozen=True)
class SearchOptions:
    run: str | None = _option("A run of the workspace, or any checkpoint.", "NAME_OR_PATH")
    zero_shot: bool = _option("Answer without a trained model.", default=False)
    features: str | None = _option("An import's or a backbone's name, or a feature set's id.", "NAME", on_page=False)
    image: Path | None = _option("Look for this picture, in place of a sentence.", "FILE", on_page=False)
    like: str | None = _option("Look for moments like this one, alone or with words.", "VIDEO@TIME", on_page=False)
    ignore_labels: bool = _option("Give the model's answer alone, without your labels and verdicts.", default=False)
    by: list[str] | None = _option("Search only these tracks; by default all. Repeatable.", "|".join(TRACKS))
    top: int | None = _option("How many moments to give; by default 5 in a video, 10 in a search.", "K")
    all: bool = _option("Give every occurrence once, and nothing else.", default=False)
    min_score: float | None = _option("Leave out moments that score less, from 0 to 1.", "SCORE")
    from_: float | None = _option("Look only from here on, such as 90 or 1:30.", "TIME")
    to: float | None = _option("Look only up to here.", "TIME")
    folder: list[str] | None = _option("Only videos in this folder, by its path or its name. Repeatable.", "FOLDER")
    exclude: list[str] | None = _option("Leave out the videos in this folder. Repeatable.", "FOLDER")
    name: list[str] | None = _option("Only files whose name has this text or fits this pattern. Repeatable.", "PATTERN")
    since: str | None = _option("Only videos recorded in or after 2024, 2024-05 or 2024-05-31.", "DATE")
    until: str | None = _option("Only videos recorded in or before it.", "DATE")
    vlm: str | None = _option("Re-rank with a large model behind the OpenAI chat API.", "URL", on_page=False)
    vlm_model: str | None = _option("That model's name on its server.", "NAME", on_page=False)
    vlm_frames: int | None = _option("How many frames of a moment it sees: 3, or at most 5.", "N", on_page=False)

    def __post_init__(self) -> None:
        for track in set(self.by or ()) - set(TRACKS):
            raise InputError(f"There is no track {track!r}. Choose from {', '.join(TRACKS)}.")
        if self.image and (self.run or set(self.by or ()) - {"picture"}):
            remedy = Remedy("Leave out {} and {}.", Option("run"), Option("by"))
            raise InputError("A picture is compared with the videos' frames, by no trained model.", remedy)
        if self.image and self.like:
            raise InputError("Two examples were given.", Remedy("Choose {} or {}.", Option("image"), Option("like")))
        if self.image and not os.path.isfile(self.image):  # noqa: PTH113
            raise InputError(f"There is no image file {self.image}.")
        if self.run and self.zero_shot:
            raise InputError("Two models were named.", Remedy("Choose {} or {}.", Option("run"), Option("zero_shot")))
        if self.run and "picture" not in self.tracks:
            raise InputError("A run reads the picture.", Remedy("Add {}.", Option("by", "picture")))
        if self.top is not None and not 1 <= self.top <= MOST_MOMENTS:
            raise InputError(f"top must be from 1 to {MOST_MOMENTS}, not {self.top}.")
        if not (self.min_score or 0) <= 1:
            raise InputError(f"Scores run from 0 to 1, so none reaches {self.min_score:g}.")
        start, end = self.within_seconds
        if not 0 <= start < end:
            raise InputError(f"There is no time from {start:g} s to {end:g} s.")
        for day in filter(None, (self.since, self.until)):
            if not _is_date(day):
                raise InputError(f"{day!r} is not a date. Write it as 2024, 2024-05 or 2024-05-31.")
        if self.since and self.until and self.since[: len(self.until)] > self.until:
            raise InputError(f"There is no day from {self.since} to {self.until}.")
        texts = (text for own in (self.folder, self.exclude, self.name) for text in own or ())
        if any(not text.strip() or "\0" in text for text in texts):
            raise InputError("A filter's folder or name can't be empty, or hold a null character.")

    @property
    def filters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FILTERS if getattr(self, name)}

    def unfiltered(self) -> "SearchOptions":
        return replace(self, **cast(dict[str, Any], dict.fromkeys(FILTERS)))

    def refuse_filters(self) -> None:
        for name in self.filters:
            raise InputError("Filters choose among a library's videos.", Remedy("Leave out {}.", Option(name)))

    @property
    def tracks(self) -> set[str]:
        return {"picture"} if self.image else set(self.by or TRACKS)

    @property
    def count(self) -> int:
        return self.top if self.top is not None else _EVERY_MOMENT if self.all else _USUAL_MOMENTS

    @property
    def within_seconds(self) -> tuple[float, float]:
        return self.from_ or 0.0, math.inf if self.to is None else self.to

    def most_per_video(self, videos: int) -> int:
        """How many moments one of that many videos may have, so that it doesn't crowd out the others."""
        share = max(_PER_VIDEO, math.ceil(self.count * _PER_VIDEO / 10), math.ceil(self.count / videos))
        return _EVERY_MOMENT if self.all or videos == 1 else share


def _is_date(text: str) -> bool:
    whole = text + {4: "-01-01", 7: "-01"}.get(len(text), "")
    try:
        return date.fromisoformat(whole).isoformat() == whole
    except ValueError:
        return False
