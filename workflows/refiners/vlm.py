"""A refiner that shows a video language model a few frames of each likely moment, and asks if they show the query."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from extractors.errors import VideoError
from workflows.options import SearchOptions
from workflows.refiners.candidates import Candidate, Refiner
from workflows.refiners.vlm_client import VlmClient, VlmError, VlmSettings
from workflows.refiners.vlm_prompt import question

_CANDIDATES = 20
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
        """The picture's moments in the model's order, in the places that they held among those of the texts."""
        if (settings := VlmSettings.of(options)) is None:
            return list(ranked)
        if settings != self._settings:
            self._client, self._decoder = VlmClient(self._context.workspace, settings), self._context.decoder()
            self._settings = settings
            self._context.progress.say(
                f"Sending {settings.frames} frames of each likely moment to {settings.model} at {settings.host}."
            )
        pictures = [place for place, each in enumerate(ranked) if each.moment.track == "picture"]
        if len(shown := [place for place in pictures if ranked[place].segment.video.file]) < len(pictures):
            self._context.progress.warn(f"{settings.model} can't be shown a video whose file is not here.")
        try:
            judged = [self._judged(query, ranked[place], settings.frames) for place in shown]
        except VlmError as error:
            cause = f"Answering without the large model: {settings.model} {error.reason}"
            self._context.progress.warn(cause, error.remedy)
            return list(ranked)
        best_first = sorted(judged, key=lambda each: (not each.moment.fits, -each.moment.score))
        return [*(dict(enumerate(ranked)) | dict(zip(shown, best_first, strict=True))).values()]

    def _judged(self, query: str, candidate: Candidate, frames: int) -> Candidate:
        """Its score becomes the probability of "yes", where the server gives that."""
        moment, video = candidate.moment, candidate.segment.video
        step = (moment.end_seconds - moment.start_seconds) / frames
        times = (moment.start_seconds + step * (np.arange(frames) + 0.5)).round(2).tolist()
        source = [video.id, self._context.workspace.frame_rates().get(video.path), times, _FRAME_HEIGHT]
        try:
            is_yes, probability = self._client.ask(
                question(query), source, lambda: self._decoder.thumbnails(video.path, times, _FRAME_HEIGHT)
            )
        except VideoError as error:
            raise VlmError(f"can't be shown {error.reason}") from error
        score = moment.score if probability is None else probability
        return replace(candidate, moment=replace(moment, score=score, fits=is_yes))
