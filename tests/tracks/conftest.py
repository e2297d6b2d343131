import shutil
import subprocess

import pytest

from extractors.errors import DownloadError
from extractors.timed_text.whisper_models import whisper_folder
from workflows.extraction.tracks import ensure_tracks
from workflows.library.scan import identify
from workflows.workspace.context import ComputeOptions, Context
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.progress import Progress


class Messages(Progress):
    def __init__(self):
        self.lines = []

    def log(self, level, message, remedy):
        self.lines.append(message)


@pytest.fixture
def messages():
    return Messages()


@pytest.fixture
def read(workspace, messages):
    """The cues of each text of one video, from a workspace that is opened anew, as by another command."""

    def cues_of(path, track="speech", recognise=False, **compute):
        context = Context(WorkspaceFolder(), ComputeOptions(**compute), messages)
        videos, _ = identify(context.workspace, [str(path)])
        found, failures = ensure_tracks(context, videos, [track], [track] if recognise else [])
        assert not failures
        return [file.load().cues for file in found.get(videos[0].id, [])]

    return cues_of


@pytest.fixture(scope="session")
def ffmpeg():
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")

    def make(*arguments):
        subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], check=True)
        return arguments[-1]

    return make


@pytest.fixture(scope="session")
def whisper():
    try:
        return whisper_folder()
    except DownloadError as error:
        pytest.skip(f"needs the model hub: {error.reason}")
