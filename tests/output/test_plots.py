import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from pipeline import Curve, Moment, Result
from pipeline._output.plots import plot_learning_curves, plot_timelines
from tests.support.videos import MARK, write_video
from workflows.workspace.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

BEST_MOMENT = (0xF5, 0x9E, 0x0B)
TIMES = (0.5, 1.5, 2.5, 3.5)
EMPTY = Result(query="two cats", moments=(), found=False, model="", note=None, video="cats.mp4", duration_seconds=4.0)
PANEL = replace(
    EMPTY,
    moments=(Moment(1, 2, 0.9), Moment(3, 4, 0.2, "text", "$5 <off>")),
    found=True,
    curves=(Curve("attention", TIMES, TIMES),),
    word_attention=(("$^$", 0.2), ("cats", 0.8)),
)
RECORDS = [
    {"step": 10 * epoch, "epoch": epoch, "learning_rate": 1e-3, "train": {"loss": 2 / epoch, "stage": 0.5}}
    for epoch in (1, 2, 3)
]


def columns_with(path, colour):
    pixels = np.asarray(Image.open(path).convert("RGB")).astype(int)
    return np.flatnonzero((np.abs(pixels - colour).max(axis=2) < 6).any(axis=0))


def test_the_best_moment_lies_under_its_part_of_the_thumbnails(tmp_path):
    video = write_video(tmp_path / "cats.mp4", draw=lambda *_: np.full((64, 96, 3), MARK, np.uint8))
    plot_timelines([replace(PANEL, video=str(video))], tmp_path / "plot.png")

    strip, best = (columns_with(tmp_path / "plot.png", colour)[[0, -1]] for colour in (MARK, BEST_MOMENT))
    assert (best - strip[0]) / np.ptp(strip) * 4 == pytest.approx([1, 2], abs=0.02)


def test_text_stays_text(tmp_path):
    query = r"$\oops{$ <script> 猫" + "\0"
    empty = replace(EMPTY, video="caf\udce9.mp4", duration_seconds=0.04, query=query)
    plot_timelines([PANEL, empty], tmp_path / "plot.svg")

    drawing = (tmp_path / "plot.svg").read_text()
    assert "text: $5 &lt;off&gt;" in drawing
    for text in (r"$\oops{$ &lt;script&gt; 猫", "$^$", "0:01.0 – 0:02.0", "attention", "probably not in this video"):
        assert text in drawing


def test_plotting_leaves_matplotlib_as_it_was(tmp_path):
    import matplotlib

    had_pyplot, size = "matplotlib.pyplot" in sys.modules, matplotlib.rcParams["font.size"]
    plot_timelines([PANEL], tmp_path / "plot.pdf")
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")
    assert ("matplotlib.pyplot" in sys.modules, matplotlib.rcParams["font.size"]) == (had_pyplot, size)


@pytest.mark.parametrize("validated", [True, False])
def test_learning_curves_show_what_was_logged(tmp_path, validated):
    last = RECORDS[-1] | ({"val": {"loss": 1.0, "mIoU": 31.2, "R1@0.5": 25.0}} if validated else {})
    plot_learning_curves([*RECORDS[:-1], last], tmp_path / "curves.svg", {"zero-shot": 28.0})

    drawing = (tmp_path / "curves.svg").read_text()
    assert "stage" in drawing
    assert ("R1@0.5" in drawing) == ("zero-shot mIoU 28.0" in drawing) == validated


@pytest.mark.parametrize(
    ("draw", "data", "name", "cause"),
    [
        (plot_timelines, [PANEL], "plot.bmp", r"\.png, \.svg, \.pdf"),
        (plot_timelines, [], "plot.png", "not 0"),
        (plot_learning_curves, [], "plot.png", "nothing to plot"),
    ],
)
def test_bad_usage_is_refused(tmp_path, draw, data, name, cause):
    with pytest.raises(InputError, match=cause):
        draw(data, tmp_path / name)
    assert not list(tmp_path.iterdir())
