"""Bare `localize`, with the real models of every track."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import pipeline
from tests.support.videos import write_video
from tests.text_search.conftest import span

pytestmark = pytest.mark.slow

# The captions time only their cues. These times are from the pauses in the sound.
PHRASES = {
    "web accessibility perspectives": (0.2, 2.2),
    "keyboard compatibility": (2.7, 4.0),
    "not being able to use your computer because your mouse doesn't work is frustrating": (5.1, 9.1),
    "many people use only the keyboard to navigate web sites": (10.3, 13.0),
    '"either through preference"': (13.7, 15.8),
}
SLIDES = [
    ["Quarterly review", "Prepared by Amara Okonkwo", "Room 204"],
    ["Open invoices", "Invoice 48213", "Due on Thursday"],
    ["Closed invoices", "Invoice 48218", "Paid in full"],
    ["Northern region", "Revenue grew by 12.5%"],
]
TERMINAL = [
    "$ make deploy",
    "Uploading build 7731",
    "Error 503: service unavailable",
    "$ make retry",
    "Build 7732 is live",
]


@pytest.mark.parametrize("has_captions", [True, False])
def test_phrases_of_real_narration_are_found_within_a_second_and_a_half(
    has_captions, shared_data, tmp_path, workspace, siglip2, encoder_folder
):
    for suffix in [".mp4", *[".vtt"] * has_captions]:
        shutil.copy(shared_data / "speech" / f"perspective-video{suffix}", tmp_path / f"talk{suffix}")
    for result in pipeline.Workspace().localize(tmp_path / "talk.mp4", list(PHRASES)):
        assert result.found and result.moments[0].track == "speech"
        assert span(result.moments[0]) == pytest.approx(PHRASES[result.query], abs=1.5)


def slides_then_terminal(seconds, size):
    """Each slide stands for 5 s. From 20 s on a line is added every 2 s, and the last three are seen."""
    is_slide = seconds < 20
    lines = SLIDES[int(seconds // 5)] if is_slide else TERMINAL[: int(seconds - 18) // 2][-3:]
    picture = Image.new("RGB", size, "white" if is_slide else "black")
    for row, line in enumerate(lines):
        font = ImageFont.load_default(18 if not is_slide else 28 if row else 44)
        ImageDraw.Draw(picture).text((40, 40 + 70 * row), line, "navy" if is_slide else "white", font)
    return np.asarray(picture)


def test_slides_and_a_screen_recording_answer_for_their_words_and_for_no_others(
    tmp_path, workspace, siglip2, encoder_folder
):
    pytest.importorskip("rapidocr", reason="needs the text extra")
    video = write_video(tmp_path / "videos" / "talk.mp4", seconds=32, fps=2, size=(640, 360), draw=slides_then_terminal)
    opened = pipeline.Workspace()
    opened.extract(video.parent, text=True)
    present = {"okonkwo": (0, 5), "48213": (5, 10), "invoice 48218": (10, 15), "12.5%": (15, 20), "error 503": (24, 32)}
    for result in opened.localize(video, list(present)):
        best, *others = result.moments
        assert result.found and best.track == "text" and span(best) == pytest.approx(present[result.query], abs=1)
        assert all(other.score < best.score / 2 for other in others)
    absent = ["48214", "invoice 48219", "error 504", "the number 90210", "Kowalski", "marketing plan"]
    for result in opened.localize(video, absent):
        assert result.found is False and all(moment.score <= 0.3 for moment in result.moments), result
    assert opened.search("invoice 48213").matches[0].moment.words == "Invoice 48213"
    assert opened.search("invoice 48219").found is False
