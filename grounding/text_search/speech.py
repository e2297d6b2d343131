"""A query's moments in what is said: the seconds of a phrase, or else the passage about it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from grounding.arrays import sigmoid
from grounding.moments import Curve, Moment, Span, overlap_share
from grounding.text_search.answer import FITTING_SCORE, TextAnswer
from grounding.text_search.document import Document
from grounding.text_search.passage_features import PassageFeatures, Passages
from grounding.text_search.passage_model import PassageModel
from grounding.text_search.phrases import certainty, occurrences, spaced_like
from grounding.text_search.query import TextQuery

# The quality at which a phrase is as likely as not. A question shares many words with its answer, and is no phrase.
_EVEN_QUALITY, _EVEN_QUALITY_OF_QUESTION, _QUALITY_SLOPE = 0.7, 0.92, 25.0
# For a passage without the quoted phrase, or without a number of the query's.
_NEAR_MISS = 0.15
# A phrase that comes this often in the best passage is what the passage is about.
_MENTIONS_OF_A_TOPIC = 3
# From this score on, a phrase is the query's own words. It takes the place of the passage around it.
_SURE_PHRASE = 0.7
# The best score of a passage, which leaves it below the very words.
_BEST_BY_MEANING = 0.94
# Shares of the best sentence's fit. An answer starts at the first sentence that has the first. It is only the best
# sentence if no other has the second, or the third for an explanation, whose steps seldom repeat what was asked.
_STARTS_ANSWER, _ADDS_TO_FACT, _ADDS_TO_EXPLANATION = 0.4, 0.5, 0.2
_SHORTEST_SECONDS = 1.0
# Interpolated times are off by up to about this margin. A phrase gets it as far as it stays short.
_MARGIN_SECONDS, _SHORT_PHRASE_SECONDS = 0.9, 4.0
_LEAST_SCORE = 1e-4


def match_speech(
    passages: Passages, model: PassageModel, query: TextQuery, top: int, least_fitting: float
) -> TextAnswer:
    """A moment fits from the score `least_fitting` on, which allows for chance matches."""
    features = passages.features(query)
    phrases = _phrases(passages.document, query, features.fit)
    sure = [phrase for phrase in phrases if phrase.score >= _SURE_PHRASE]
    # A text that has the query's own words is no chance match, however much was searched.
    least_fitting = FITTING_SCORE if sure else least_fitting
    # Passages come best first, and each phrase displaces at most the few that it touches.
    around = list(islice(_passages(passages, model, features, query), 1 + top + min(top, len(phrases))))
    mentions = [phrase for phrase in phrases if around and _overlap(phrase, around[0])]
    if len(mentions) >= _MENTIONS_OF_A_TOPIC and not query.is_quoted:
        around[0] = replace(around[0], score=max(moment.score for moment in (around[0], *phrases)))
        phrases, sure = ([phrase for phrase in own if phrase not in mentions] for own in (phrases, sure))
    elif around and any(phrase in sure for phrase in mentions):
        # A phrase is at least as relevant as the passage whose place it takes.
        best = max(mentions, key=lambda phrase: phrase.score)
        phrases[phrases.index(best)] = replace(best, score=max(best.score, around[0].score))

    around = [moment for moment in around if not any(_overlap(moment, phrase) for phrase in sure)]
    moments: list[Moment] = []
    for moment in sorted(around + phrases, key=lambda moment: -moment.score):
        if len(moments) < top and moment.score >= _LEAST_SCORE and not any(_overlap(moment, m) for m in moments):
            moments.append(replace(moment, fits=moment.score >= least_fitting))
    presence = moments[0].score if moments else 0.0
    curve = Curve(passages.document.sentence_spans.mean(axis=1), features.fit)
    return TextAnswer(tuple(moments), presence >= least_fitting, {"speech": curve}, query=query, presence=presence)


def _passages(passages: Passages, model: PassageModel, features: PassageFeatures, query: TextQuery) -> Iterator[Moment]:
    document, score = passages.document, 1.0
    words = document.sentence_words
    for first, last in model.best(passages, features):
        discount = _NEAR_MISS if query.is_quoted or not features.has_numbers[first, last - first] else 1.0
        # Scores are made non-increasing, since the posterior's ranking is better than the regression's.
        score = min(score, discount * _BEST_BY_MEANING * model.relevance(features, first, last))
        best = first + int(features.fit[first : last + 1].argmax())
        if query.is_question:
            first, last = _answer(features.fit, first, best, last, query)
        start, end = passages.spans[first, last - first].tolist()
        yield Moment(start, end, score, "speech", document.excerpt(words[first, 0], words[last, 1], words[best, 0]))


def _answer(fit: np.ndarray, first: int, best: int, last: int, query: TextQuery) -> tuple[int, int]:
    """The sentences of a passage that answer a question. The model has learnt from whole sections, which hold more."""
    # By words alone, most sentences of an answer don't fit at all, so only the plainest case can be told.
    by_meaning = bool(query.vector.size)
    if query.wants_explanation and not by_meaning:
        return first, last
    share = _ADDS_TO_FACT if by_meaning and not query.wants_explanation else _ADDS_TO_EXPLANATION
    if np.count_nonzero(fit[first : last + 1] >= share * fit[best]) <= 1:
        return best, best
    while by_meaning and fit[first] < _STARTS_ANSWER * fit[best]:
        first += 1
    return first, last


def _phrases(document: Document, query: TextQuery, fit: np.ndarray) -> list[Moment]:
    even = _EVEN_QUALITY_OF_QUESTION if query.is_question else _EVEN_QUALITY
    moments = []
    for phrase in query.phrases:
        for each in occurrences(document, spaced_like(document, phrase), even - 0.05):
            first, last = document.sentence_of(np.array([each.first_word, each.stop_word - 1]))
            score = (0.98 if query.is_quoted else certainty(phrase)) * sigmoid(_QUALITY_SLOPE * (each.quality - even))
            # Among like phrases the exact one comes first, and then the one whose sentence is about it.
            score *= each.quality**0.5 * (0.98 + 0.02 * np.clip(fit[first], 0, 1))
            words = document.excerpt(
                document.sentence_words[first, 0], document.sentence_words[last, 1], each.first_word
            )
            span = _heard_whole(document, slice(each.first_word, each.stop_word))
            moments.append(Moment(*span, float(score), "speech", words))
    return moments


def _heard_whole(document: Document, words: slice) -> Span:
    """The words' span, with a margin if it is short."""
    times, limits = document.word_spans[words], document.word_limits[words]
    margin = np.clip((_SHORT_PHRASE_SECONDS - np.ptp(times)) / 2, 0, _MARGIN_SECONDS)
    start, end = max(times.min() - margin, limits.min()), min(times.max() + margin, limits.max())
    margin = max(0, _SHORTEST_SECONDS - (end - start)) / 2
    return float(max(0, start - margin)), float(min(document.word_spans.max(), end + margin))


def _overlap(first: Moment, second: Moment) -> bool:
    return overlap_share(first, second) > 0.3
