"""Speech to words: Silero finds the voice, and Whisper hears only that, since it invents words over anything else."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import ExtractorError, Option, Remedy
from extractors.timed_text.lines import Line
from extractors.timed_text.whisper_models import whisper_folder
from extractors.video import DecoderProcess
from extractors.video.messages import SPEECH_SAMPLE_RATE

# Sound is held this much at a time, so memory doesn't grow with a video's length.
_PART_SAMPLES = 240 * SPEECH_SAMPLE_RATE
# A part ends in the quietest half second of its last twenty.
_PAUSE_SAMPLES, _PAUSES_COMPARED = SPEECH_SAMPLE_RATE // 2, 40
_VOICE = {"min_speech_duration_ms": 250, "min_silence_duration_ms": 1000, "speech_pad_ms": 300}
# A detected language holds for the rest of the video from this probability on.
_SURE_OF_LANGUAGE = 0.8
# A second language as likely as this is tried too, and the likelier words are kept.
_RIVAL_LANGUAGE = 0.25
# Whisper doubts a window of sound if it is beyond any of these. The first two are faster-whisper's own thresholds.
_LEAST_LANGUAGE_PROBABILITY, _LEAST_LOG_PROBABILITY, _MOST_NO_SPEECH_PROBABILITY = 0.5, -1.0, 0.4
# In such a window, a segment is kept only if its words have this mean probability.
_CLEAR_WORDS = 0.6


def language_code(language: str) -> str:
    """Whisper's code for "de", "de-CH" or "German"."""
    from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE

    name = language.strip().lower()
    if (code := TO_LANGUAGE_CODE.get(name, name.replace("_", "-").partition("-")[0])) not in LANGUAGES:
        remedy = Remedy("Give {} a code such as en, de or zh, or auto.", Option("language"))
        raise ExtractorError(f"Whisper knows no language {language!r}.", remedy)
    return code


class SpeechRecogniser:
    """Whisper is downloaded and loaded when the first voice is heard."""

    def __init__(self, model: str, language: str | None, threads: int) -> None:
        self._model, self._language, self._threads = model, language, threads

    def read(
        self, decoder: DecoderProcess, path: Path, duration_seconds: float, reached: Callable[[float], None]
    ) -> list[Line]:
        import ctranslate2
        from faster_whisper.vad import VadOptions, get_speech_timestamps

        # Where the likeliest words go round in circles, Whisper draws others at random.
        ctranslate2.set_random_seed(1)
        lines, language = [], self._language
        with closing(decoder.read_sound(path, duration_seconds)) as blocks:
            for offset, sound in _parts(blocks):
                if get_speech_timestamps(sound, VadOptions(**_VOICE)):
                    segments, about = self._transcribe(sound, language)
                    for rival, probability in (about.all_language_probs or [])[1:2]:
                        if probability >= _RIVAL_LANGUAGE:
                            segments = max([*segments], [*self._transcribe(sound, rival)[0]], key=_likelihood)
                    language = about.language if about.language_probability >= _SURE_OF_LANGUAGE else None
                    for segment in segments:
                        if segment.words and not _is_doubted(segment, about.language_probability):
                            lines += _lines(segment.words, offset)
                        reached(offset + segment.end)
                reached(offset + len(sound) / SPEECH_SAMPLE_RATE)
        return lines

    def _transcribe(self, sound: np.ndarray, language: str | None) -> tuple[Iterable[Any], Any]:
        return self._whisper.transcribe(
            sound,
            language=language,
            temperature=(0.0, 0.4, 0.8),
            # With the text so far as a prompt, one mistake can repeat itself for minutes.
            condition_on_previous_text=False,
            word_timestamps=True,
            vad_filter=True,
            vad_parameters=dict(_VOICE),
        )

    @cached_property
    def _whisper(self) -> Any:
        from faster_whisper import WhisperModel

        folder = whisper_folder(self._model)
        try:
            return WhisperModel(str(folder), device="cpu", compute_type="int8", cpu_threads=self._threads)
        except Exception as error:  # CTranslate2 and the tokenizer raise errors of many kinds for a damaged file.
            raise ExtractorError(f"The model in {folder} can't be loaded ({error}). Delete that folder.") from error


def _likelihood(segments: list[Any]) -> float:
    return float(np.mean([segment.avg_logprob for segment in segments] or [-np.inf]))


def _is_doubted(segment: Any, language_probability: float) -> bool:
    """Silero takes shouts and crowds for a voice, and Whisper then returns its best guess, however poor.

    Only the words' probabilities are the segment's own. The others are of up to 30 s, which may hold clear speech too.
    """
    is_window_doubted = (
        language_probability < _LEAST_LANGUAGE_PROBABILITY
        or segment.avg_logprob < _LEAST_LOG_PROBABILITY
        or segment.no_speech_prob > _MOST_NO_SPEECH_PROBABILITY
    )
    return is_window_doubted and bool(np.mean([word.probability for word in segment.words]) < _CLEAR_WORDS)


def _parts(blocks: Iterable[np.ndarray]) -> Iterator[tuple[float, np.ndarray]]:
    """The sound in parts that end in a pause, each with its start in seconds."""
    held, start = np.zeros(0, np.float32), 0
    for block in blocks:
        held = np.concatenate([held, np.nan_to_num(block, posinf=0.0, neginf=0.0)])
        if len(held) >= _PART_SAMPLES:
            loudness = held[-_PAUSE_SAMPLES * _PAUSES_COMPARED :].reshape(_PAUSES_COMPARED, -1).std(axis=1)
            end = len(held) - round((_PAUSES_COMPARED - int(loudness.argmin()) - 0.5) * _PAUSE_SAMPLES)
            yield start / SPEECH_SAMPLE_RATE, held[:end]
            held, start = held[end:], start + end
    if len(held):
        yield start / SPEECH_SAMPLE_RATE, held


def _lines(words: list[Any], offset: float) -> list[Line]:
    """A segment's lines. Whisper hears it with the long pauses cut out, so it may span one."""
    pauses = [place for place in range(1, len(words)) if words[place].start - words[place - 1].end > 1.0]
    lines = []
    for first, last in zip([0, *pauses], [*pauses, len(words)], strict=True):
        # Whisper's words need not have spaces between them: "3", ".5", or Chinese.
        texts: list[str] = []
        spans: list[tuple[float, float]] = []
        for word in words[first:last]:
            for number, text in enumerate(word.word.split()):
                start = offset + float(word.start)
                if texts and number == 0 and not word.word[0].isspace():
                    text, start = texts.pop() + text, spans.pop()[0]
                texts.append(text)
                spans.append((start, offset + float(word.end)))
        if any(map(str.isalnum, "".join(texts))):
            lines.append(Line(spans[0][0], spans[-1][1], " ".join(texts), tuple(spans)))
    return lines
