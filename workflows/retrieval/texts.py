"""The evidence of timed text. It keeps the sentences' embeddings in the workspace, and an index for a library."""

import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from extractors.errors import DamagedFileError, ExtractorError
from extractors.storage.hdf5 import read_arrays, write_arrays
from extractors.text.sentence_encoder import DIMENSION, MODEL_NAME, MULTILINGUAL_MODEL_NAME, SentenceEncoder
from grounding.moments import Answer
from grounding.text_search import (
    DOCUMENT_VERSION,
    Collection,
    Document,
    TextQuery,
    arrays_of,
    match,
    may_be_english,
    no_match,
    subject_of,
)
from grounding.timed_text import TimedText
from workflows.extraction.tracks.store import TrackFile
from workflows.retrieval.index import Arrays, Index
from workflows.workspace.context import Context
from workflows.workspace.folder import fingerprint

FORMAT_VERSION = 1
_MOST_QUERIES_KEPT, _MOST_WORDS_KEPT = 4096, 20_000
_RETRY_SECONDS = 60
# A few foreign words are mostly Whisper's guesses over noise, and would match queries by chance.
_FEWEST_FOREIGN_BYTES = 200
# This much is read for every 50 moments asked for. So up to 50, more moments only add to the list.
_MOMENTS_PER_READING, _MOST_TEXTS, _FEWEST_TEXTS, _SENTENCES_READ = 50, 50, 10, 5000


class TextMatcher:
    """English is matched by an English encoder, which is more accurate there and a fifth of the size.

    A query in another language, and speech that there is no English for, go to a second matcher that is multilingual.
    """

    def __init__(self, context: Context, model: str = MODEL_NAME) -> None:
        self._context, self._model = context, model
        self._multilingual = TextMatcher(context, MULTILINGUAL_MODEL_NAME) if model == MODEL_NAME else None
        self._queries: dict[str, TextQuery] = {}
        self._words: dict[str, np.ndarray] = {}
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
            # The multilingual encoder knows "Burg", and not "burg".
            subjects = [subject_of(query, as_typed=self._model != MODEL_NAME) for query in new]
            vectors = self._encoder.encode(subjects) if self._encoder else [None] * len(new)
            encode_words = self._encode_words if self._encoder and self._model != MODEL_NAME else None
            for query, vector in zip(new, vectors, strict=True):
                self._queries[query] = TextQuery.of(query, vector, encode_words)

    def answer(
        self, text: TimedText, queries: Sequence[str], top: int, beside: Sequence[TimedText] = ()
    ) -> list[Answer]:
        """Up to `top` moments for each query, where the text has evidence. `beside` are the same video's texts."""
        answers, document = dict[str, Answer](), self._document(text)
        if self._multilingual and self._encoder:
            is_foreign = not document.has_meaning and _lack_english(map(self._document, (text, *beside)))
            if others := [query for query in queries if is_foreign or not may_be_english(query)]:
                self._multilingual.matches_meaning()
                answers = dict(zip(others, self._multilingual.answer(text, others, top), strict=True))
        if own := [query for query in queries if query not in answers]:
            self.prepare(own)
            answers |= zip(own, match(document, [self._queries[query] for query in own], top), strict=True)
        return [answers[query] for query in queries]

    def open_index(self, files: Mapping[str, Sequence[TrackFile]]) -> "TextIndex":
        """An index of these videos' tracks, by any key."""
        name = f"texts-{fingerprint(DOCUMENT_VERSION, self._model if self._encoder else None)[:12]}"
        loaders = {_key(file): partial(self._entry, file) for own in files.values() for file in own}
        multilingual = self._multilingual if self._encoder else None
        return TextIndex(Index(self._context, name, loaders), files, self._query, multilingual)

    def _entry(self, file: TrackFile) -> Arrays:
        return arrays_of(self._document(file.load()))

    @cached_property
    def _encoder(self) -> SentenceEncoder | None:
        try:
            return SentenceEncoder(self._model)
        except ExtractorError as error:
            self._failure = time.monotonic(), f"Words are matched exactly, but not by their meaning. {error.reason}"
            self._context.progress.warn(self._failure[1])
            return None

    def _encode_words(self, words: Sequence[str]) -> np.ndarray:
        assert self._encoder
        known = self._words = self._words if len(self._words) < _MOST_WORDS_KEPT else {}
        if new := [word for word in words if word not in known]:
            known.update(zip(new, self._encoder.encode(new), strict=True))
        return np.stack([known[word] for word in words])

    def _query(self, query: str) -> TextQuery:
        self.prepare([query])
        return self._queries[query]

    def _document(self, text: TimedText) -> Document:
        document = Document.of(text)
        if not self._encoder:
            return document
        sentences = document.sentences
        is_readable = document.is_english if self._model == MODEL_NAME else np.ones(len(sentences), bool)
        if not is_readable.any():
            return replace(document, vectors=np.zeros((len(sentences), DIMENSION), np.float16))
        path = self._context.workspace.index / "sentences" / f"{fingerprint(self._model, sentences)}.h5"
        try:
            vectors = read_arrays(path, FORMAT_VERSION)[0]["vectors"]
        except (DamagedFileError, OSError):
            places = {sentence: place for place, sentence in enumerate(dict.fromkeys(sentences))}
            vectors = self._encoder.encode(list(places)).astype(np.float16)[[places[each] for each in sentences]]
            with suppress(OSError):  # A read-only or full workspace only costs time.
                self._context.workspace.create()
                write_arrays(path, FORMAT_VERSION, {"vectors": vectors}, {})
        return replace(document, vectors=vectors * is_readable[:, None])


class TextIndex:
    """A few products over all the library's sentences tell which texts are worth reading."""

    def __init__(
        self,
        index: Index,
        files: Mapping[str, Sequence[TrackFile]],
        read_query: Callable[[str], TextQuery],
        multilingual: TextMatcher | None,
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
        by_video = defaultdict(list)
        for (video, _), document in zip(self._files if multilingual else (), self._documents, strict=False):
            by_video[video].append(document)
        # For English queries and for others, the videos that the multilingual index has.
        self._passed_on = {
            True: {video: files[video] for video in by_video if _lack_english(by_video[video])},
            False: files,
        }
        self._multilingual, self._multilingual_indexes = multilingual, dict[tuple[bool, bool], TextIndex]()

    def answers(self, query: str, top: int, only: Container[str] | None = None) -> list[tuple[str, Answer]]:
        """Videos' keys with an answer for each track. On-screen text that isn't read has one without moments.

        Whether a moment fits allows for the size of the library, or of `only` some keys, however few texts are read.
        """
        passed_on = self._passed_on[is_english := may_be_english(query)] if self._multilingual else {}
        own = {video for video, _ in self._files if only is None or video in only}
        answers = self._answers(query, top, own - passed_on.keys())
        if self._multilingual and own & passed_on.keys():
            if (key := (is_english, self._multilingual.matches_meaning())) not in self._multilingual_indexes:
                self._multilingual_indexes[key] = self._multilingual.open_index(passed_on)
            answers += self._multilingual_indexes[key].answers(query, top, own)
        return answers

    def _answers(self, query: str, top: int, only: Container[str]) -> list[tuple[str, Answer]]:
        asked, readings = self._read_query(query), 1
        by_shard = {shard: collection.promise(asked) for shard, collection in self._collections.items()}
        promise = np.array([by_shard[shard][number] for shard, number in self._places])
        # Rounded, since a product's last digits depend on where in a file its row lies.
        order = np.argsort(-promise.round(4), kind="stable").tolist()
        order = [number for number in order if self._files[number][0] in only]
        # Copies of one text bring no new chance matches.
        searched = sum({self._places[number]: len(self._documents[number].vectors) for number in order}.values())
        answers: list[tuple[str, Answer]] = []
        sentences = 0
        for count, number in enumerate(order):
            (video, _), document = self._files[number], self._documents[number]
            has_room = count < _MOST_TEXTS * readings and sentences < _SENTENCES_READ * readings
            if has_room or count < _FEWEST_TEXTS * readings:
                sentences += len(document.vectors)
                answers.append((video, answer := match(document, [asked], top, searched)[0]))
                # Further texts are read only once something fits, so that `top` can't change the verdict.
                readings = -(-top // _MOMENTS_PER_READING) if answer.found else readings
            elif document.track == "text":
                answers.append((video, no_match(document, asked)))
        return answers


def _lack_english(documents: Iterable[Document]) -> bool:
    """Whether there is speech, and none of it in English. The documents have the English encoder's vectors."""
    spoken = [document for document in documents if document.track == "speech"]
    return any(len(own.text) >= _FEWEST_FOREIGN_BYTES for own in spoken) and not any(own.has_meaning for own in spoken)


def _key(file: TrackFile) -> str:
    return f"{file.track}-{file.fingerprint}"
