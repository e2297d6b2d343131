"""The evidence of timed text. It keeps the sentences' embeddings in the workspace, and an index for a library."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from extractors.errors import DamagedFileError, ExtractorError
from extractors.storage.hdf5 import read_arrays, write_arrays
from extractors.text.sentence_encoder import DIMENSION, MODEL_NAME, SentenceEncoder
from grounding.moments import Answer
from grounding.text_search import (
    DOCUMENT_VERSION,
    Collection,
    Document,
    TextQuery,
    arrays_of,
    match,
    no_match,
    subject_of,
)
from grounding.timed_text import TimedText
from workflows.extraction.tracks.store import TrackFile
from workflows.retrieval.index import Arrays, Index
from workflows.workspace.context import Context
from workflows.workspace.folder import fingerprint

FORMAT_VERSION = 1
_MOST_QUERIES_KEPT = 4096
_RETRY_SECONDS = 60
# This much is read for every 50 moments asked for. So up to 50, more moments only add to the list.
_MOMENTS_PER_READING, _MOST_TEXTS, _FEWEST_TEXTS, _SENTENCES_READ = 50, 50, 10, 5000


class TextMatcher:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._queries: dict[str, TextQuery] = {}
        # When the sentence encoder could not be had, and the warning about it.
        self._failure: tuple[float, str] | None = None

    def matches_meaning(self) -> bool:
        """Call it before each question. It tries a failed download again after a while, and until then warns."""
        if self._failure and time.monotonic() - self._failure[0] < _RETRY_SECONDS:
            self._context.progress.warn(self._failure[1])
        elif self._failure:
            del self._encoder
            self._failure, self._queries = None, {}
        return self._encoder is not None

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

    def open_index(self, files: Mapping[str, Sequence[TrackFile]]) -> "TextIndex":
        """An index of these videos' tracks, by any key."""
        name = f"texts-{fingerprint(DOCUMENT_VERSION, MODEL_NAME if self._encoder else None)[:12]}"
        loaders = {_key(file): partial(self._entry, file) for own in files.values() for file in own}
        return TextIndex(Index(self._context, name, loaders), files, self._query)

    def _entry(self, file: TrackFile) -> Arrays:
        return arrays_of(self._document(file.load()))

    @cached_property
    def _encoder(self) -> SentenceEncoder | None:
        try:
            return SentenceEncoder()
        except ExtractorError as error:
            self._failure = time.monotonic(), f"Words are matched exactly, but not by their meaning. {error.reason}"
            self._context.progress.warn(self._failure[1])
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
            places = {sentence: place for place, sentence in enumerate(dict.fromkeys(sentences))}
            vectors = self._encoder.encode(list(places)).astype(np.float16)[[places[each] for each in sentences]]
            with suppress(OSError):  # A read-only or full workspace only costs time.
                self._context.workspace.create()
                write_arrays(path, FORMAT_VERSION, {"vectors": vectors}, {})
        return document.with_vectors(vectors)


class TextIndex:
    """A few products over all the library's sentences tell which texts are worth reading."""

    def __init__(
        self, index: Index, files: Mapping[str, Sequence[TrackFile]], read_query: Callable[[str], TextQuery]
    ) -> None:
        self._read_query, self._collections = (
            read_query,
            {shard: Collection(shard.__getitem__) for shard in index.shards},
        )
        self._files = [(video, file) for video, own in sorted(files.items()) for file in own]
        self._places = [index.places[_key(file)] for _, file in self._files]
        self._documents = [
            self._collections[shard].document(number, file.track)
            for (shard, number), (_, file) in zip(self._places, self._files, strict=True)
        ]
        # Copies of one text bring no new chance matches.
        self._sentences = sum(len(shard.part("vectors", number)) for shard, number in index.places.values())

    def answers(self, query: str, top: int) -> list[tuple[str, Answer]]:
        """Videos' keys with an answer for each track. On-screen text that isn't read has one without moments.

        Whether a moment fits allows for the size of the whole library, however few of its texts are read.
        """
        asked, readings = self._read_query(query), 1
        by_shard = {shard: collection.promise(asked) for shard, collection in self._collections.items()}
        promise = np.array([by_shard[shard][number] for shard, number in self._places])
        answers: list[tuple[str, Answer]] = []
        sentences = 0
        # Rounded, since a product's last digits depend on where in a file its row lies.
        for count, number in enumerate(np.argsort(-promise.round(4), kind="stable").tolist()):
            (video, _), document = self._files[number], self._documents[number]
            has_room = count < _MOST_TEXTS * readings and sentences < _SENTENCES_READ * readings
            if has_room or count < _FEWEST_TEXTS * readings:
                sentences += len(document.vectors)
                answers.append((video, answer := match(document, [asked], top, self._sentences)[0]))
                # Further texts are read only once something fits, so that `top` can't change the verdict.
                readings = -(-top // _MOMENTS_PER_READING) if answer.found else readings
            elif document.track == "text":
                answers.append((video, no_match(document, asked)))
        return answers


def _key(file: TrackFile) -> str:
    return f"{file.track}-{file.fingerprint}"
