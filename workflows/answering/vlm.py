"""A refiner that shows the likeliest parts of the videos to a video language model, and asks when the query happens."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from extractors.errors import VideoError
from grounding.moments import Moment, Span
from workflows.answering.candidates import Candidate
from workflows.answering.vlm_client import VlmClient, VlmError, VlmSettings
from workflows.answering.vlm_prompt import content, parse_reply, question
from workflows.answering.vlm_shortlist import Excerpt, shortlist
from workflows.library.scan import VideoFile
from workflows.workspace.context import Context

__all__ = ["VlmRefiner", "VlmSettings", "limits_note", "shortlist"]

_MOST_FRAMES_PER_SECOND = 2
_FRAME_HEIGHT = 360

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


class VlmRefiner:
    def __init__(self, context: Context, settings: VlmSettings) -> None:
        self._settings, self._progress = settings, context.progress
        self._client, self._decoder = VlmClient(context.workspace, settings), context.decoder()
        self._progress.say(
            f"Sending up to {settings.frames} frames for each query to {settings.model} at {settings.host}."
        )

    def refine(self, query: str, ranked: Sequence[Candidate]) -> list[Candidate]:
        """The moments that the model names, and then the others, which no longer count as found."""
        pictures = [candidate for candidate in ranked if candidate.moment.track == "picture"]
        by_video: dict[VideoFile, list[Excerpt]] = {}
        for excerpt in (excerpts := shortlist(pictures)):
            if excerpt.stretch.features and excerpt.stretch.features.video.file:
                by_video.setdefault(excerpt.stretch.features.video, []).append(excerpt)
        if not by_video:
            return list(ranked)
        seconds = sum(excerpt.end_seconds - excerpt.start_seconds for excerpt in excerpts)
        rate = min(_MOST_FRAMES_PER_SECOND, self._settings.frames / seconds)
        named = []
        try:
            for video, own in by_video.items():
                source = next(candidate for candidate in pictures if candidate.stretch is own[0].stretch)
                for span in self._ask(query, video, own, rate):
                    moment = Moment(*span, pictures[0].moment.score)
                    named.append(Candidate(moment, source.stretch, replace(source.answer, found=True)))
        except (VlmError, VideoError) as error:
            self._progress.warn(f"{self._settings.model} {error.reason} The answer is the first stage's.", error.remedy)
            return list(ranked)
        rest = [
            replace(each, answer=replace(each.answer, found=False)) if each in pictures else each for each in ranked
        ]
        return sorted(named + rest, key=lambda candidate: -candidate.moment.score)

    def _ask(self, query: str, video: VideoFile, excerpts: list[Excerpt], rate: float) -> list[Span]:
        spans = [(excerpt.start_seconds, excerpt.end_seconds) for excerpt in excerpts]
        times = sorted(time for start, end in spans for time in np.arange(start, end, 1 / rate).round(1).tolist())
        return self._client.ask(
            [video.id, question(query), times],
            lambda: content(query, times, self._decoder.thumbnails(video.path, times, _FRAME_HEIGHT)),
            partial(parse_reply, shown=spans),
        )
