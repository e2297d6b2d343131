"""The track of what is said, recognised by Whisper."""

from dataclasses import replace
from typing import Self

from extractors.timed_text.speech import SpeechRecogniser, language_code
from extractors.timed_text.whisper_models import DEFAULT_MODEL, full_name, source_folder, whisper_folder
from workflows.extraction.tracks.recipe import TrackChoice, TrackRecipe
from workflows.extraction.tracks.store import TrackRecord

_DETECTED = "auto"


class Speech(TrackRecipe):
    track, source = "speech", "recognised"
    title, activity = "Speech", "Listening to"
    yields_to_subtitles = True

    @classmethod
    def of(cls, choice: TrackChoice) -> Self:
        return cls(choice.speech_model or DEFAULT_MODEL, None if choice.language == _DETECTED else choice.language)

    @classmethod
    def checked(cls, choice: TrackChoice, earlier: TrackChoice) -> TrackChoice:
        if choice.language is not None and choice.language != earlier.language:
            is_auto = choice.language.strip().lower() == _DETECTED
            choice = replace(choice, language=_DETECTED if is_auto else language_code(choice.language))
        if choice.speech_model is not None:
            choice = replace(choice, speech_model=(model := full_name(choice.speech_model)))
            if model != earlier.speech_model:
                source_folder(model)
        return choice

    @staticmethod
    def applies_to(streams: TrackRecord) -> bool:
        return bool(streams.has_sound)

    def ensure_model(self) -> None:
        whisper_folder(self.model)

    def reader(self, threads: int) -> SpeechRecogniser:
        return SpeechRecogniser(self.model, self.language, threads)
