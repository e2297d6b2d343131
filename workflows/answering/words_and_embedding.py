"""Queries for a model that reads both their words and the text tower's similarity curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from grounding.samples import Query

if TYPE_CHECKING:
    from workflows.answering.query_encoders import TextTowerEncoder, WordEncoder


@dataclass(frozen=True)
class WordsAndEmbedding:
    """The tower reads any sentence, so words that the model doesn't know are no reason to refuse one."""

    words: "WordEncoder"
    tower: "TextTowerEncoder"

    def encode(self, queries: Sequence[str]) -> list[Query]:
        pairs = zip(self.tower.encode(queries), self.words.encode(queries), strict=True)
        return [replace(embedded, word_ids=worded.word_ids) for embedded, worded in pairs]

    def tokens(self, query: str) -> list[str]:
        return self.words.tokens(query)

    def can_read(self, query: str) -> bool:
        return self.tower.can_read(query)

    def note(self, query: str) -> str | None:
        return self.tower.note(query)
