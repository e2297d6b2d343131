import pytest

from extractors.errors import DownloadError
from extractors.text.sentence_encoder import MULTILINGUAL_MODEL_NAME, sentence_encoder_folder
from grounding.timed_text import Cue, TimedText
from workflows.retrieval.texts import TextMatcher
from workflows.workspace.context import Context
from workflows.workspace.folder import WorkspaceFolder


def said(*lines, seconds=5.0):
    """Line k is said from k * seconds on."""
    cues = tuple(Cue(place * seconds, (place + 1) * seconds - 0.4, line) for place, line in enumerate(lines))
    return TimedText("speech", cues, len(lines) * seconds, str(lines))


def shown(*slides):
    """Slide k's lines stand from 10 k to 10 k + 10 seconds."""
    cues = tuple(Cue(10.0 * k, 10.0 * k + 10, line) for k, slide in enumerate(slides) for line in slide)
    return TimedText("text", cues, 10.0 * len(slides), str(slides))


def span(moment):
    return moment.start_seconds, moment.end_seconds


@pytest.fixture(scope="session")
def encoder_folder():
    try:
        return sentence_encoder_folder()
    except DownloadError as error:
        pytest.skip(f"needs the model hub: {error.reason}")


@pytest.fixture(scope="session")
def multilingual_folder(encoder_folder):
    try:
        return sentence_encoder_folder(MULTILINGUAL_MODEL_NAME)
    except DownloadError as error:
        pytest.skip(f"needs the model hub: {error.reason}")


@pytest.fixture(scope="session")
def ask(encoder_folder, tmp_path_factory):
    matcher = TextMatcher(Context(WorkspaceFolder(tmp_path_factory.mktemp("words"))))
    return lambda text, query, top=5: matcher.answer(text, [query], top)[0]
