"""Queries in the form that a model reads, by the same code in training and in use."""

import difflib
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from extractors.backbones import TextEncoder, load_text_encoder
from extractors.errors import Option, Remedy, Stage
from extractors.recipe import Recipe
from extractors.storage.downloads import cache_folder
from extractors.text.sentence_encoder import MODEL_NAME, SentenceEncoder
from extractors.text.tokenizers import MOST_WORDS, tokenize
from grounding.arrays import unit
from grounding.codes import code_key
from grounding.samples import FIRST_WORD_ID, UNKNOWN_ID, Query
from grounding.zero_shot import background_sentences
from workflows.encoders.background import shipped_background
from workflows.encoders.cache import EmbeddingCache, text_encoder_cache
from workflows.features.store import FeatureKind
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.progress import Progress, some_of

if TYPE_CHECKING:
    from grounding.models.base import ModelSettings

# Below this many queries, encoding is faster than opening the cache.
_FEWEST_CACHED = 16
_MOST_ENCODER_WORDS = 48


class QueryEncoder(ABC):
    @abstractmethod
    def encode(self, queries: Sequence[str]) -> list[Query]: ...

    def tokens(self, query: str) -> list[str]:
        """The words that a model's attention refers to."""
        return []

    def can_read(self, query: str) -> bool:
        return True

    def note(self, query: str) -> str | None:
        """What a person should know about how this query is read."""
        return None


class WordEncoder(QueryEncoder):
    def __init__(self, words: Sequence[str], tokenizer: str) -> None:
        self._id_of = {word: number for number, word in enumerate(words, FIRST_WORD_ID)}
        # Each query is split several times on its way to an answer, which took a third of `evaluate`'s time.
        self._split = lru_cache(2**16)(partial(tokenize, tokenizer=tokenizer))

    def encode(self, queries: Sequence[str]) -> list[Query]:
        ids = {query: [self._id_of.get(word, UNKNOWN_ID) for word in self.tokens(query)] for query in set(queries)}
        return [Query(word_ids=np.array(ids[query] or [UNKNOWN_ID], np.int64)) for query in queries]

    def tokens(self, query: str) -> list[str]:
        return self._split(query)

    def can_read(self, query: str) -> bool:
        return any(word in self._id_of for word in self.tokens(query))

    def note(self, query: str) -> str | None:
        if not self.can_read(query):
            return "The model knows none of these words. Reword the query, or ask zero-shot."
        if unknown := [word for word in dict.fromkeys(self.tokens(query)) if word not in self._id_of]:
            return f"The model doesn't know the words: {some_of(unknown)}."
        return f"Only the first {MOST_WORDS} words were read." if len(self.tokens(query)) == MOST_WORDS else None


class CodeEncoder(QueryEncoder):
    def __init__(self, codes: Sequence[str]) -> None:
        self._codes, self._id_of = codes, {code_key(code): number for number, code in enumerate(codes)}

    def encode(self, queries: Sequence[str]) -> list[Query]:
        return [Query(word_ids=np.array([self.id_of(query)])) for query in queries]

    def id_of(self, code: str) -> int:
        return self._id_of[code_key(code)]

    def can_read(self, query: str) -> bool:
        return code_key(query) in self._id_of

    def note(self, query: str) -> str | None:
        if self.can_read(query):
            return None
        nearest = difflib.get_close_matches(query, self._codes, n=len(self._codes), cutoff=0)
        return f"The model knows only its codes: {some_of(nearest)}."


class _WholeSentences(QueryEncoder):
    def note(self, query: str) -> str | None:
        if len(query.split()) > _MOST_ENCODER_WORDS:
            return f"The model reads about the first {_MOST_ENCODER_WORDS} words of a query. A shorter one does better."
        if any(letter.isalpha() and not unicodedata.name(letter, "").startswith("LATIN") for letter in query):
            return "Scores, and whether a moment fits, were tuned on English queries only."
        return None


class TextEmbedder(_WholeSentences):
    """Through a backbone's text encoder, which is loaded only when a sentence is new."""

    def __init__(self, recipe: Recipe, weights: Path | None, device: str, progress: Progress) -> None:
        self._recipe, self._weights, self._device, self._progress = recipe, weights, device, progress
        self._cache = text_encoder_cache(recipe)
        # After each verdict the same query is asked again, and encoding it would be most of the wait.
        self._last: tuple[list[str], np.ndarray] | None = None

    @classmethod
    def of(cls, context: Context, kind: FeatureKind, who: str) -> "TextEmbedder":
        if kind.recipe is None or not kind.has_text_encoder:
            text = "Run {}." if kind.recipe else "Run {}, or import them with {} if they are exactly a backbone's."
            raise InputError(
                f"{who} needs features with a text encoder, and there is none for {kind}.",
                Remedy(text, Stage("extract", Option("backbone", "siglip2")), Option("recipe")),
            )
        weights = context.compute.weights_for(context.workspace, kind.recipe)
        return cls(kind.recipe, weights, context.compute.device, context.progress)

    def encode(self, queries: Sequence[str]) -> list[Query]:
        # Queries are encoded as typed. Templates such as "a photo of ..." cost a pass each and gain nothing.
        if len(queries) < _FEWEST_CACHED:
            if self._last is None or self._last[0] != list(queries):
                self._last = list(queries), self._embed(queries)
            vectors = self._last[1]
        else:
            vectors = self._cache.vectors(queries, self._embed, self._progress)
        return [Query(vector=vector, text=query) for vector, query in zip(unit(vectors), queries, strict=True)]

    @cached_property
    def background(self) -> np.ndarray:
        if (shipped := shipped_background(self._recipe)) is not None:
            return shipped
        return EmbeddingCache(self._cache.folder / "bank").vectors(background_sentences(), self._embed, self._progress)

    @cached_property
    def _encoder(self) -> TextEncoder:
        return load_text_encoder(self._recipe, weights=self._weights, device=self._device)

    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        vectors = self._encoder.encode(list(texts))
        while self._encoder.warnings:
            self._progress.warn(self._encoder.warnings.pop(0))
        return vectors


class SentenceModelEncoder(_WholeSentences):
    """Through a frozen sentence encoder that knows nothing of pictures."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._cache = EmbeddingCache(cache_folder() / "sentences" / MODEL_NAME.rpartition("/")[2])

    def encode(self, queries: Sequence[str]) -> list[Query]:
        vectors = self._cache.vectors(queries, lambda texts: self._encoder.encode(texts), self._progress)
        return [Query(vector=vector) for vector in vectors]

    @cached_property
    def _encoder(self) -> SentenceEncoder:
        return SentenceEncoder()


class WordsAndEmbedding(_WholeSentences):
    """For a model that reads both. The text encoder reads any sentence, so it refuses no unknown words."""

    def __init__(self, words: WordEncoder, encoder: TextEmbedder) -> None:
        self.words, self.encoder = words, encoder

    def encode(self, queries: Sequence[str]) -> list[Query]:
        pairs = zip(self.encoder.encode(queries), self.words.encode(queries), strict=True)
        return [replace(embedded, word_ids=worded.word_ids) for embedded, worded in pairs]

    def tokens(self, query: str) -> list[str]:
        return self.words.tokens(query)


def query_encoder(context: Context, settings: "ModelSettings", kind: FeatureKind, words: Sequence[str]) -> QueryEncoder:
    if settings.reads_similarity:
        encoder = TextEmbedder.of(context, kind, "The similarity curve")
        return WordsAndEmbedding(WordEncoder(words, settings.tokenizer), encoder)
    if settings.text_input == "words":
        return WordEncoder(words, settings.tokenizer)
    if settings.text_input == "codes":
        return CodeEncoder(words)
    if settings.text_input == "text_encoder":
        return TextEmbedder.of(context, kind, "This model")
    return SentenceModelEncoder(context.progress)
