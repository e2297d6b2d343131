"""The first pass of a search through timed text."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from grounding.moments import Answer
from grounding.text_search import Document, TextQuery, match
from grounding.timed_text import TextTrack, TimedText


class StoredText(Protocol):
    @property
    def track(self) -> TextTrack: ...
    @property
    def fingerprint(self) -> str: ...
    def load(self) -> TimedText: ...


class TextIndex:
    def __init__(
        self,
        files: Mapping[str, Sequence[StoredText]],
        document: Callable[[TimedText], Document],
        query: Callable[[str], TextQuery],
    ) -> None:
        self._documents = [(video, document(file.load())) for video, own in files.items() for file in own]
        self._query = query

    def answers(self, query: str, top: int) -> list[tuple[str, Answer]]:
        """The most promising videos' ids and answers, one for each track."""
        return [(video, match(document, self._query(query), top)) for video, document in self._documents]
