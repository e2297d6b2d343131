"""A refiner that shows the likeliest parts of the videos to a video language model, and asks when the query happens."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from extractors.errors import Remedy, VideoError
from grounding.moments import Moment, Span, overlap_share
from workflows.options import SearchOptions
from workflows.refiners.candidates import Candidate, Refiner
from workflows.refiners.vlm_client import VlmClient, VlmError, VlmSettings
from workflows.refiners.vlm_prompt import content, parse_reply, question
from workflows.refiners.vlm_shortlist import Excerpt, shortlist
from workflows.workspace.videos import VideoFile

_CANDIDATES = 20
_MOST_FRAMES_PER_SECOND = 2
_FRAME_HEIGHT = 336

_NEGATION = r"without|not|never|no(?!\.)|nobody|no one|none|nothing|neither|except|cannot|\w+n['’]t"
_ORDER = r"(?<!look )(?<!looks )(?<!looking )after|before|until|again|(?:first|second|third|last|final|next) time"
_NOT_UNDERSTOOD = re.compile(rf"(?<![\w-])(?:{_NEGATION}|{_ORDER})(?![\w-])", re.IGNORECASE)


def limits_note(query: str) -> str | None:
    """What to tell someone whose query turns on negation or order, when no large model reads it."""
    if not (word := _NOT_UNDERSTOOD.search(query)):
        return None
    return (
        f'Negation and order ("{word[0]}") are not understood without a large model: pictures are matched one by one.'
    )


class VlmRefiner(Refiner):
    _settings: VlmSettings | None = None

    @staticmethod
    def candidates_needed(options: SearchOptions) -> int:
        return _CANDIDATES if VlmSettings.of(options) else 0

    def refine(self, query: str, ranked: Sequence[Candidate], options: SearchOptions) -> list[Candidate]:
        """The moments that the model names, and then the other picture moments, which no longer fit."""
        if (settings := VlmSettings.of(options)) is None:
            return list(ranked)
        if settings != self._settings:
            self._client, self._decoder = VlmClient(self._context.workspace, settings), self._context.decoder()
            self._settings = settings
            self._context.progress.say(
                f"Sending up to {settings.frames} frames for each query to {settings.model} at {settings.host}."
            )
        pictures = [each for each in ranked if each.moment.track == "picture" and each.segment.video.file]
        if not (excerpts := shortlist(pictures)):
            if any(each.moment.track == "picture" for each in ranked):
                self._warn("can't be shown a video whose file is not here.")
            return list(ranked)
        times, frame_seconds = _frame_times(excerpts, settings.frames)
        try:
            named = [
                _candidate(span, video, pictures)
                for video, own in times.items()
                for span in self._ask(query, video, own, excerpts, frame_seconds)
            ]
        except VlmError as error:
            self._warn(error.reason, error.remedy)
            return list(ranked)
        refined = []
        for each in ranked:
            refined += named if each is pictures[0] else []
            if not any(each is picture for picture in pictures):
                refined.append(each)
            elif not any(_overlap(each, other) for other in named):
                refined.append(replace(each, moment=replace(each.moment, fits=False)))
        return refined

    def _ask(
        self, query: str, video: VideoFile, times: list[float], excerpts: Sequence[Excerpt], frame_seconds: float
    ) -> list[Span]:
        shown = [(each.start_seconds, each.end_seconds) for each in excerpts if each.video == video]
        try:
            return self._client.ask(
                [
                    video.id,
                    self._context.workspace.frame_rates().get(video.path),
                    times,
                    _FRAME_HEIGHT,
                    question(query),
                ],
                lambda: content(query, times, self._decoder.thumbnails(video.path, times, _FRAME_HEIGHT)),
                partial(parse_reply, shown=shown, frame_seconds=frame_seconds),
            )
        except VideoError as error:
            raise VlmError(f"can't be shown {error.reason}") from error

    def _warn(self, cause: str, remedy: Remedy | None = None) -> None:
        self._context.progress.warn(f"Answering without the large model: {self._client.model} {cause}", remedy)


def _frame_times(excerpts: Sequence[Excerpt], most: int) -> tuple[dict[VideoFile, list[float]], float]:
    """Each video's times, spread evenly over the excerpts laid end to end, and the seconds between two."""
    ends = np.cumsum([excerpt.end_seconds - excerpt.start_seconds for excerpt in excerpts])
    count = min(most, math.ceil(_MOST_FRAMES_PER_SECOND * ends[-1]))
    times: dict[VideoFile, list[float]] = {}
    for along in (np.arange(count) + 0.5) * ends[-1] / count:
        excerpt = excerpts[place := int(np.searchsorted(ends, along))]
        times.setdefault(excerpt.video, []).append(round(float(excerpt.end_seconds - (ends[place] - along)), 2))
    return times, float(ends[-1] / count)


def _candidate(span: Span, video: VideoFile, ranked: Sequence[Candidate]) -> Candidate:
    """The model gives no score, so its moments take the best one of the first stage."""
    own = (candidate for candidate in ranked if candidate.segment.video == video)
    nearest = min(own, key=lambda candidate: abs(candidate.moment.start_seconds - span[0]))
    return Candidate(Moment(*span, ranked[0].moment.score, fits=True), nearest.segment, nearest.answer)


def _overlap(first: Candidate, second: Candidate) -> bool:
    """Whether half of the shorter moment lies in the other."""
    return first.segment.video == second.segment.video and overlap_share(first.moment, second.moment) >= 0.5
