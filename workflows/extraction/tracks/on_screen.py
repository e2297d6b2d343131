"""The track of what is written on screen, read by RapidOCR."""

from typing import Self

from extractors.timed_text.on_screen import ScreenReader, check_installed
from workflows.extraction.tracks.recipe import TrackChoice, TrackRecipe
from workflows.extraction.tracks.store import TrackRecord


class OnScreenText(TrackRecipe):
    track, source = "text", "on screen"
    title, activity = "Text on screen", "Reading the text in"

    @classmethod
    def of(cls, choice: TrackChoice) -> Self:
        return cls("RapidOCR")

    @classmethod
    def checked(cls, choice: TrackChoice, earlier: TrackChoice) -> TrackChoice:
        if choice.text:
            check_installed()
        return choice

    @staticmethod
    def applies_to(streams: TrackRecord) -> bool:
        return bool(streams.has_picture)

    def ensure_model(self) -> None:
        check_installed()

    def reader(self, threads: int) -> ScreenReader:
        return ScreenReader(threads)
