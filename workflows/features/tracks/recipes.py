"""How a track's words are recognised. Tracks are interchangeable only if their recipes are equal."""

from dataclasses import dataclass

from extractors.devices import usable_threads
from extractors.timed_text.on_screen import ScreenReader, check_installed
from extractors.timed_text.speech import SpeechRecogniser
from extractors.timed_text.whisper_models import whisper_folder
from grounding.timed_text import TextTrack
from workflows.workspace.folder import fingerprint


@dataclass(frozen=True)
class TrackRecipe:
    track: TextTrack
    model: str
    # None: whichever is detected.
    language: str | None = None

    @property
    def id(self) -> str:
        return f"{self.track}-{fingerprint(self.model, self.language)[:10]}"

    def ensure_model(self) -> None:
        if self.track == "speech":
            whisper_folder(self.model)
        else:
            check_installed()

    def reader(self, threads: int | None) -> SpeechRecogniser | ScreenReader:
        threads = threads or usable_threads()
        return SpeechRecogniser(self.model, self.language, threads) if self.track == "speech" else ScreenReader(threads)

    def __str__(self) -> str:
        return self.model + (f" ({self.language})" if self.language else "")
