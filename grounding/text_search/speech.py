"""A query's moments in what is said: the seconds of a phrase, or else the passage about it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from grounding.moments import Curve, Moment
from grounding.text_search.answer import FOUND_PRESENCE, TextAnswer
from grounding.text_search.document import Document
from grounding.text_search.passage_features import Features, Passages
from grounding.text_search.passage_model import PassageModel, probability, sigmoid
from grounding.text_search.phrases import certainty, occurrences, spaced_like
from grounding.text_search.query import TextQuery

# The quality at which a phrase is as likely as not. A question shares many words with its answer, and is no phrase.
_EVEN_QUALITY, _EVEN_QUALITY_OF_QUESTION, _QUALITY_SLOPE = 0.7, 0.92, 25.0
# For a passage without the quoted phrase, or without a number of the query's.
_NEAR_MISS = 0.15
# A phrase that comes this often in the best passage is what the passage is about.
_MENTIONS_OF_A_TOPIC = 3
# From this score on, which one exact word reaches, a phrase takes the place of the passage around it.
_SURE_PHRASE = 0.6
_SHORTEST_SECONDS = 1.0
_LEAST_SCORE = 1e-4


def match_speech(passages: Passages, model: PassageModel, query: TextQuery, top: int) -> TextAnswer:
    document = passages.document
    features = passages.features(query)
    by_passage = _passages(passages, model, features, query)
    best, presence = next(by_passage)
    phrases = _phrases(document, query, features.fit)
    presence = max([presence, *(phrase.score for phrase in phrases)])
    mentions = [phrase for phrase in phrases if _overlap(phrase, best)]
    if len(mentions) >= _MENTIONS_OF_A_TOPIC and not query.is_quoted:
        best, phrases = replace(best, score=presence), [phrase for phrase in phrases if phrase not in mentions]

    # Passages come best first, and each phrase displaces at most the few that it touches.
    others = [moment for moment, _ in islice(by_passage, top + min(top, len(phrases)))]
    sure = [phrase for phrase in phrases if phrase.score >= _SURE_PHRASE]
    around = [moment for moment in (best, *others) if not any(_overlap(moment, phrase) for phrase in sure)]
    moments: list[Moment] = []
    for moment in sorted(phrases + around, key=lambda moment: -moment.score):
        if len(moments) < top and moment.score >= _LEAST_SCORE and not any(_overlap(moment, m) for m in moments):
            moments.append(moment)
    curve = Curve(document.sentence_spans.mean(axis=1), features.fit)
    return TextAnswer(tuple(moments), presence >= FOUND_PRESENCE, {"speech": curve}, query=query, presence=presence)


def _passages(
    passages: Passages, model: PassageModel, features: Features, query: TextQuery
) -> Iterator[tuple[Moment, float]]:
    """Each with the chance that the query is there."""
    document, chance = passages.document, 1.0
    words = document.sentence_words
    for passage in model.best(passages, features):
        first, stop = passage.first_sentence, passage.stop_sentence
        discount = _NEAR_MISS if query.is_quoted or not features.has_numbers[first, stop - first - 1] else 1.0
        # Scores are made non-increasing, since the posterior's ranking is better than the regression's.
        chance = min(chance, probability(model.hit, passage))
        start, end = passages.spans[first, stop - first - 1].tolist()
        excerpt = document.excerpt(
            words[first, 0], words[stop - 1, 1], words[first + features.fit[first:stop].argmax(), 0]
        )
        yield Moment(start, end, discount * chance, "speech", excerpt), discount * probability(model.presence, passage)


def _phrases(document: Document, query: TextQuery, fit: np.ndarray) -> list[Moment]:
    even = _EVEN_QUALITY_OF_QUESTION if query.is_question else _EVEN_QUALITY
    moments, last_seconds = [], float(document.word_spans[:, 1].max())
    for phrase in query.phrases:
        for each in occurrences(document, spaced_like(document, phrase), even - 0.05):
            first, last = document.sentence_of(np.array([each.first_word, each.stop_word - 1]))
            score = (0.98 if query.is_quoted else certainty(phrase)) * sigmoid(_QUALITY_SLOPE * (each.quality - even))
            # Among like phrases the exact one comes first, and then the one whose sentence is about it.
            score *= each.quality**0.5 * (0.98 + 0.02 * np.clip(fit[first], 0, 1))
            times = document.word_spans[each.first_word : each.stop_word]
            start, end = times.min(), times.max()
            margin = max(0, _SHORTEST_SECONDS - (end - start)) / 2
            words = document.excerpt(
                document.sentence_words[first, 0], document.sentence_words[last, 1], each.first_word
            )
            span = float(max(0, start - margin)), float(min(last_seconds, end + margin))
            moments.append(Moment(*span, float(score), "speech", words))
    return moments


def _overlap(first: Moment, second: Moment) -> bool:
    shared = min(first.end_seconds, second.end_seconds) - max(first.start_seconds, second.start_seconds)
    return shared > 0.3 * min(moment.end_seconds - moment.start_seconds for moment in (first, second))
