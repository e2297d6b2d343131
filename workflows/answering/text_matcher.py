"""Answers from timed text: it encodes queries and sentences, and keeps the sentences' embeddings in the workspace."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from extractors.errors import DamagedFileError, ExtractorError
from extractors.storage.hdf5 import read_arrays, write_arrays
from extractors.text.sentence_encoder import DIMENSION, MODEL_NAME, SentenceEncoder
from grounding.moments import Answer
from grounding.text_search import DOCUMENT_VERSION, Document, TextQuery, match, subject_of
from grounding.timed_text import TimedText
from workflows.answering.text_index import TextIndex
from workflows.extraction.tracks import TrackFile
from workflows.workspace.context import Context
from workflows.workspace.folder import fingerprint

FORMAT_VERSION = 1
_MOST_QUERIES_KEPT = 4096


class TextMatcher:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._queries: dict[str, TextQuery] = {}

    def prepare(self, queries: Sequence[str]) -> None:
        """Encode many queries at once, which is quicker than a few for each video."""
        if new := [query for query in dict.fromkeys(queries) if query not in self._queries]:
            if len(self._queries) > _MOST_QUERIES_KEPT:
                self._queries = {query: self._queries[query] for query in queries if query in self._queries}
            vectors = self._encoder.encode([*map(subject_of, new)]) if self._encoder else [None] * len(new)
            self._queries |= {query: TextQuery.of(query, vector) for query, vector in zip(new, vectors, strict=True)}

    def answer(self, text: TimedText, queries: Sequence[str], top: int) -> list[Answer]:
        """Up to `top` moments for each query. There are none where the text has no evidence."""
        self.prepare(queries)
        return match(self._document(text), [self._queries[query] for query in queries], top)

    def open_index(self, files: Mapping[str, Sequence[TrackFile]]) -> TextIndex:
        """An index of these videos' tracks, by video id."""
        kind = fingerprint(DOCUMENT_VERSION, MODEL_NAME if self._encoder else None)[:12]
        folder = self._context.workspace.index / f"words-{kind}"
        return TextIndex(self._context, folder, files, self._document, self._query)

    @cached_property
    def _encoder(self) -> SentenceEncoder | None:
        try:
            return SentenceEncoder()
        except ExtractorError as error:
            self._context.progress.warn(f"Words are matched exactly, but not by their meaning. {error.reason}")
            return None

    def _query(self, query: str) -> TextQuery:
        self.prepare([query])
        return self._queries[query]

    def _document(self, text: TimedText) -> Document:
        document = Document.of(text)
        if not self._encoder:
            return document
        if not (sentences := document.sentences):
            return replace(document, vectors=np.empty((0, DIMENSION), np.float16))
        path = self._context.workspace.index / "sentences" / f"{fingerprint(MODEL_NAME, sentences)}.h5"
        try:
            vectors = read_arrays(path, FORMAT_VERSION)[0]["vectors"]
        except (DamagedFileError, OSError):
            vectors = self._encoder.encode(sentences).astype(np.float16)
            with suppress(OSError):  # A read-only or full workspace only costs time.
                self._context.workspace.create()
                write_arrays(path, FORMAT_VERSION, {"vectors": vectors}, {})
        return document.with_vectors(vectors)
