import pytest

from extractors.video import DecoderProcess
from tests.video.kinds import KINDS, write_base


@pytest.fixture(scope="package")
def process():
    with DecoderProcess() as process:
        yield process


@pytest.fixture(scope="package")
def base(tmp_path_factory):
    """Four seconds of clock frames in an ordinary H.264 file."""
    return write_base(tmp_path_factory.mktemp("base") / "base.mp4")


@pytest.fixture(scope="package")
def video_of_kind(base, tmp_path_factory):
    made = {}

    def video(name):
        if name not in made:
            made[name] = KINDS[name].make(base, tmp_path_factory.mktemp("kind") / name)
        return made[name]

    return video
