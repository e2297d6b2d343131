"""How a track's words are recognised. To add a track, subclass `TrackRecipe` and list it in registry.py."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol, Self

from extractors.timed_text.lines import Line
from extractors.video import DecoderProcess
from grounding.timed_text import TextTrack
from workflows.extraction.tracks.store import TrackRecord
from workflows.workspace.folder import fingerprint


@dataclass(frozen=True)
class TrackChoice:
    """What a user said about the tracks. None stands for what they said last."""

    speech: bool | None = None
    text: bool | None = None
    speech_model: str | None = None
    # A code such as "de", or "auto" to have it detected.
    language: str | None = None


class Reader(Protocol):
    def read(
        self, decoder: DecoderProcess, path: Path, duration_seconds: float, on_progress: Callable[[float], None], /
    ) -> list[Line]: ...


@dataclass(frozen=True)
class TrackRecipe(ABC):
    """Tracks are interchangeable only if their recipes are equal."""

    track: ClassVar[TextTrack]
    # What results and `status` call the origin of the words.
    source: ClassVar[str]
    # For messages, such as "Speech is not recognised" and "Listening to 2 videos".
    title: ClassVar[str]
    activity: ClassVar[str]
    # Whether a video that has subtitles is left out.
    yields_to_subtitles: ClassVar[bool] = False

    model: str
    # None: whichever is detected.
    language: str | None = None

    @classmethod
    @abstractmethod
    def of(cls, choice: TrackChoice) -> Self: ...

    @classmethod
    def checked(cls, choice: TrackChoice, earlier: TrackChoice) -> TrackChoice:
        """The choice as it is to be remembered. Raises an `ExtractorError` if it can't work."""
        return choice

    @staticmethod
    @abstractmethod
    def applies_to(streams: TrackRecord) -> bool:
        """Whether a file with these streams can have the track."""

    @abstractmethod
    def ensure_model(self) -> None: ...

    @abstractmethod
    def reader(self, threads: int) -> Reader: ...

    @property
    def id(self) -> str:
        return f"{self.track}-{fingerprint(self.model, self.language)[:10]}"

    def __str__(self) -> str:
        return self.model + (f" ({self.language})" if self.language else "")
