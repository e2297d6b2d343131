"""One query's moments in one track's text."""

from dataclasses import replace

import numpy as np

from grounding.moments import Answer, Curve, nms
from grounding.text_search.document import Document
from grounding.text_search.query import TextQuery


def match(document: Document, query: TextQuery, top: int) -> Answer:
    spans = document.sentence_spans
    if not len(spans) or not len(query.terms):
        return Answer((), False)
    present = np.zeros((len(spans), len(query.terms)), bool)
    places, terms = np.nonzero(document.terms[:, 1, None] == query.terms[:, 1])
    present[document.term_sentences[places], terms] = True
    fit = present @ query.weights / query.weights.sum()
    if query.vector is not None:
        fit = (fit + document.vectors @ query.vector) / 2
    sentences = {tuple(span): text for span, text in zip(spans.tolist(), document.sentences, strict=True)}
    moments = tuple(
        replace(moment, track=document.track, words=sentences[moment.start_seconds, moment.end_seconds])
        for moment in nms(spans, 1 / (1 + np.exp(12 * (0.5 - fit))), 0.5, top)
    )
    return Answer(moments, bool(fit.max() >= 0.5), {document.track: Curve(spans.mean(axis=1), fit)})
