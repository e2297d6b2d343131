import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from tests.support.videos import write_video

pytest.importorskip("rapidocr", reason="needs the text extra")

# The text, its place and size, and when it is shown.
SHOWN = [
    ("Quarterly results", (40, 30), 36, 0, 12),
    ("Invoice 48213 is overdue", (40, 110), 14, 0, 5),
    ("Invoice 48218 is overdue", (40, 110), 14, 5, 12),
    ("Call Okonkwo on Friday", (40, 130), 14, 8, 12),
    ("Thank you", (300, 200), 36, 12, 15),
]


def screen(seconds, size):
    """Slides, with a pointer that crosses the title, and a camera's picture that never rests."""
    picture = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(picture)
    for text, place, height, start, end in SHOWN:
        if start <= seconds < end:
            pen.text(place, text, "black", ImageFont.load_default(height))
    x, y = (100, 45) if 3 <= seconds < 4 else (600, 20)
    pen.polygon([(x, y), (x, y + 20), (x + 13, y + 14)], "black")
    pen.ellipse((820 + 20 * np.sin(3 * seconds), 280, 900, 340), "tan")
    return np.asarray(picture)


def test_small_print_in_full_hd_is_read(tmp_path, read):
    rows = [f"Order {48210 + number} was shipped" for number in range(5)]
    picture = Image.new("RGB", (1920, 200), "white")
    for number, row in enumerate(rows):
        ImageDraw.Draw(picture).text((900, 40 + 16 * number), row, "black", ImageFont.load_default(12))
    video = write_video(tmp_path / "small.mp4", 1, 1, picture.size, lambda *_: np.asarray(picture))
    assert [cue.text for cue in read(video, "text", recognise=True)[0]] == rows


def test_each_line_is_one_span_and_one_changed_digit_is_seen(tmp_path, read):
    video = write_video(tmp_path / "screen.mp4", seconds=15, fps=2, size=(960, 360), draw=screen)
    assert read(video, "text") == []
    (cues,) = read(video, "text", recognise=True)
    # The pointer may garble the line that it covers, for that second.
    lasting = [(cue.text, cue.start_seconds, cue.end_seconds) for cue in cues if cue.start_seconds != 3]
    assert lasting == [(text, start, end) for text, _, _, start, end in SHOWN]
