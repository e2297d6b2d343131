"""One ranking from the answers of several tracks.

Each track's scores are probabilities already. But the picture's model was calibrated on descriptions of scenes: it
can't tell what is said, and it takes any page of writing for any words. So it gives way where the text knows better.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grounding.moments import Answer, Moment
from grounding.text_search.answer import TextAnswer

# What is left of a picture's score where it gives way entirely.
_LEAST_TRUST = 0.05
# What is left of the score of talk about a scene, where the picture shows that scene.
_TRUST_IN_TALK = 0.5
# Only the query's very words score this much. It takes two of them to put the picture second, or three for a scene.
_EXACT_SCORE, _SURE_WORDS, _SURE_WORDS_OF_SCENE = 0.95, 2, 3
# A picture is still if its curve's median step is less than this, in spreads of the similarity.
_STILL_STEP = 0.05


def fuse(answers: Sequence[Answer], origins: Sequence[tuple[str, float]] | None = None) -> list[Answer]:
    """One query's answers from all tracks, in the same order, with scores that sort into one ranking.

    `origins` has each answer's video, and the second from which a picture's answer counts. Without it, all are of one
    whole video.
    """
    texts = [answer for answer in answers if isinstance(answer, TextAnswer)]
    if not texts:
        return list(answers)
    placed = list(zip(answers, origins or [("", 0.0)] * len(answers), strict=True))
    written = [(video, own.lines_on_screen) for own, (video, _) in placed if isinstance(own, TextAnswer)]
    lines = {video: spans for video, spans in written if len(spans)}
    best, blank = max(texts, key=lambda answer: [each.score for each in answer.moments[:1]]), np.empty((0, 2))
    is_seen = any(moment.fits for own in answers if not isinstance(own, TextAnswer) for moment in own.moments)
    return [
        _text(answer, is_seen)
        if isinstance(answer, TextAnswer)
        else _picture(answer, best, lines.get(video, blank) - start_seconds)
        for answer, (video, start_seconds) in placed
    ]


def _text(answer: TextAnswer, is_seen: bool) -> Answer:
    """Someone who describes a scene wants to see it, more than to hear talk of something like it."""
    if not (is_seen and answer.query.describes_scene) or answer.query.is_question:
        return answer
    is_loose = [moment.track == "speech" and moment.score < _EXACT_SCORE for moment in answer.moments]
    moments = (
        replace(each, score=each.score * _TRUST_IN_TALK) if loose else each
        for each, loose in zip(answer.moments, is_loose, strict=True)
    )
    return replace(answer, moments=tuple(moments)) if any(is_loose) else answer


def _picture(answer: Answer, text: TextAnswer, lines: np.ndarray) -> Answer:
    trusts = [_trust(answer, moment, text, lines) for moment in answer.moments]
    if all(trust == 1 for trust in trusts):
        return answer
    moments = [
        replace(moment, score=moment.score * trust, fits=moment.fits if trust > 0.5 else False)
        for moment, trust in zip(answer.moments, trusts, strict=True)
    ]
    return replace(answer, moments=tuple(moments), found=answer.found if trusts[0] > 0.5 else False)


def _trust(answer: Answer, moment: Moment, text: TextAnswer, lines: np.ndarray) -> float:
    query, best_score = text.query, max((each.score for each in text.moments), default=0)
    if query.is_quoted and text.found:
        return _LEAST_TRUST
    has_writing = ((lines[:, 0] < moment.end_seconds) & (lines[:, 1] > moment.start_seconds)).any()
    is_still, has_number = _is_still(answer, moment), query.subject.is_long_number.any()
    if has_writing and (query.is_quoted or (is_still and has_number)):
        return _LEAST_TRUST
    if has_writing and (is_still or has_number) and not query.describes_scene:
        return _LEAST_TRUST
    if text.found and (query.is_question or (is_still and not query.describes_scene)):
        return max(_LEAST_TRUST, (1 - text.presence) ** 2)
    # A title may show the words that are said, but the text has their exact seconds.
    is_long = query.subject.weights.sum() >= (_SURE_WORDS_OF_SCENE if query.describes_scene else _SURE_WORDS)
    return 0.99 * best_score if is_long and best_score >= _EXACT_SCORE else 1.0


def _is_still(answer: Answer, moment: Moment) -> bool:
    """Slides and screen recordings are. A short moment is judged with a few seconds around it."""
    if (curve := answer.curves.get("similarity")) is None:
        return False
    values = curve.values[
        (curve.times_seconds > moment.start_seconds - 3) & (curve.times_seconds < moment.end_seconds + 3)
    ]
    return len(values) > 2 and bool(np.median(np.abs(np.diff(values))) < _STILL_STEP)
