"""A query's moments in what is written: the time for which its words are on screen together."""

import numpy as np

from grounding.arrays import sigmoid
from grounding.moments import Curve, Moment
from grounding.text_search.answer import CLOSE_COSINE, FITTING_SCORE, TextAnswer
from grounding.text_search.document import Document
from grounding.text_search.phrases import certainty, credits, occurrences, spaced_like
from grounding.text_search.query import Phrase, TextQuery

# The share of a query's words at which a screen is as likely as not. Two of three are too few.
_EVEN_SHARE, _SHARE_SLOPE = 0.76, 20.0
# Words that are spread over a screen count for less than a phrase in one piece.
_SCATTERED = 0.75
_NEAR_MISS = 0.15
# "Tuesday" means nearly what "Thursday" does, so a line is offered for its meaning, but never found by it.
_BEST_BY_MEANING, _EVEN_COSINE, _COSINE_SLOPE = 0.3, 0.6, 12.0
_LEAST_SCORE = 0.002
_FLICKER_SECONDS = 1.0
_MOST_LINES_SHOWN = 3


def match_screen(document: Document, vectors: np.ndarray, query: TextQuery, top: int) -> TextAnswer:
    lines = document.sentence_spans
    # Between two of these times, no line comes or goes.
    times, steps = np.unique(lines, return_inverse=True)
    steps = steps.reshape(lines.shape)
    cosines = vectors @ query.vector
    by_line = _BEST_BY_MEANING * sigmoid(_COSINE_SLOPE * (cosines - _EVEN_COSINE)) * (cosines >= CLOSE_COSINE)
    by_line *= _NEAR_MISS if query.subject.is_number.any() else 1
    scores = _best_on_screen(steps, np.where(by_line >= _LEAST_SCORE, by_line, 0))
    for phrase in {each.terms: each for each in (*query.phrases, query.subject)}.values():
        by_words, shares = _by_words(document, steps, phrase, query.is_quoted)
        scores, by_line = np.maximum(scores, by_words), np.maximum(by_line, shares)

    moments = []
    for first, stop in _plateaus(times, scores)[:top]:
        shown = np.flatnonzero((steps[:, 0] < stop) & (steps[:, 1] > first))
        shown = shown[np.argsort(-by_line[shown], kind="stable")[:_MOST_LINES_SHOWN]]
        shown = shown[: 1 if by_line[shown[0]] > 0.99 else np.count_nonzero(by_line[shown] >= by_line[shown[0]] / 2)]
        words = dict.fromkeys(document.excerpt(a, b, a) for a, b in document.sentence_words[np.sort(shown)])
        start, end, score = float(times[first]), float(times[stop]), float(scores[first])
        moments.append(Moment(start, end, score, "text", " / ".join(words), fits=score >= FITTING_SCORE))
    presence = moments[0].score if moments else 0.0
    curves = {"text": Curve(np.repeat(times, 2)[1:-1], np.repeat(scores, 2))}
    return TextAnswer(
        tuple(moments), presence >= FITTING_SCORE, curves, query=query, presence=presence, lines_on_screen=lines
    )


def _by_words(document: Document, steps: np.ndarray, asked: Phrase, is_quoted: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each step's score, and each line's share of the phrase."""
    phrase = spaced_like(document, asked)
    matches, by_line = credits(document, phrase), np.zeros((len(phrase.terms), len(steps)))
    terms, places = np.nonzero(matches)
    np.maximum.at(by_line, (terms, document.term_sentences[places]), matches[terms, places])
    visible = np.array([_best_on_screen(steps, row) for row in by_line])
    # Slides leave out the small words.
    weights = np.where(phrase.is_content, 1, 0.05)
    weights /= weights.sum()

    in_one_piece = np.zeros(steps.max())
    for each in occurrences(document, phrase, _EVEN_SHARE):
        first, last = document.sentence_of(np.array([each.first_word, each.stop_word - 1]))
        together = in_one_piece[steps[first : last + 1, 0].max() : steps[first : last + 1, 1].min()]
        np.maximum(together, each.quality, out=together)
    scattered = _NEAR_MISS if is_quoted else _SCATTERED
    # The fewer other words are on its line, the more a line is about the query: a title comes before a mention.
    shares = weights @ by_line
    line_terms = np.maximum(np.bincount(document.term_sentences, minlength=len(steps)), 1)
    focus = _best_on_screen(steps, np.minimum(by_line.sum(axis=0) / line_terms, 1) * (shares > 0.99))
    scores = sigmoid(_SHARE_SLOPE * (weights @ visible - _EVEN_SHARE)) * (0.98 + 0.02 * (focus > 0.5))
    scores *= (0.98 if is_quoted else certainty(asked)) * (scattered + (1 - scattered) * in_one_piece)
    return scores * np.where(visible[phrase.is_number].all(axis=0), 1, _NEAR_MISS), shares


def _best_on_screen(steps: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each step, the largest of the values of the lines on screen."""
    best = np.zeros(steps.max())
    for line in np.flatnonzero(values):
        during = best[steps[line, 0] : steps[line, 1]]
        np.maximum(during, values[line], out=during)
    return best


def _plateaus(times: np.ndarray, scores: np.ndarray) -> list[tuple[int, int]]:
    """Runs of steps with one score, best first. A pointer that hides a word for a moment doesn't end a run."""
    edges = np.flatnonzero(np.diff(scores, prepend=-1, append=-1))
    runs: list[tuple[int, int]] = []
    for first, stop in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
        resumes = len(runs) > 1 and scores[runs[-2][0]] == scores[first] > scores[runs[-1][0]]
        if resumes and times[first] - times[runs[-2][1]] <= _FLICKER_SECONDS:
            first, runs = runs[-2][0], runs[:-2]
        runs.append((first, stop))
    return sorted((run for run in runs if scores[run[0]] >= _LEAST_SCORE), key=lambda run: -scores[run[0]])
