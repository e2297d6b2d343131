import itertools
import time

import numpy as np
import psutil
import pytest

from extractors.backbones import load_backbone, resolve_recipe
from extractors.stream import Failed, Rows, extract_rows
from extractors.video import Decoded
from extractors.video.spares import SPARES
from tests.support.videos import write_video

SECONDS = [0.4, 9, 1, 3, 2]


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    return [write_video(folder / f"{index}.mp4", seconds) for index, seconds in enumerate(SECONDS)]


@pytest.fixture
def shared_decoder():
    """One decoding process for all of a test's runs, as in a command."""
    with SPARES.kept():
        yield


def rows_by_video(events):
    rows = {}
    for event in events:
        if isinstance(event, Rows):
            rows.setdefault(event.path, []).extend(event.rows)
    return rows


@pytest.mark.parametrize(("decoders", "batch_size"), [(1, 1), (1, 4), (3, 64)])
def test_each_video_gives_its_rows_in_order_and_a_bad_one_costs_only_itself(decoders, batch_size, videos, tmp_path):
    backbone = load_backbone(resolve_recipe("pixels"))
    backbone.decoders, backbone.batch_size = decoders, batch_size
    (tmp_path / "bad.mp4").write_text("not a video")
    events = list(extract_rows([*videos[:2], tmp_path / "bad.mp4", *videos[2:]], backbone))
    assert [event.path.name for event in events if isinstance(event, Failed)] == ["bad.mp4"]
    for video, seconds in zip(videos, SECONDS, strict=True):
        *parts, last = [event for event in events if event.path == video]
        assert isinstance(last, Decoded)
        assert last.duration_seconds == pytest.approx(seconds)
        assert np.concatenate([part.spans_seconds[:, 0] for part in parts]).tolist() == list(np.arange(seconds))
        assert all(part.rows.shape == (len(part.spans_seconds), 192) for part in parts)


@pytest.mark.parametrize("fast", [False, True])
def test_rows_do_not_depend_on_the_other_videos_the_batch_or_the_threads(fast, videos, tiny_siglip, shared_decoder):
    recipe = resolve_recipe(f"hf:{tiny_siglip}", stride_seconds=0.3)
    one, many = (load_backbone(recipe, device="cpu", fast=fast, threads=threads) for threads in (1, 7))
    together = rows_by_video(extract_rows(reversed(videos), many))
    for video in videos[:3]:
        assert np.array_equal(rows_by_video(extract_rows([video], one))[video], together[video])


def test_short_videos_share_a_batch_when_the_backbone_is_the_slower(videos):
    backbone, sizes = load_backbone(resolve_recipe("pixels")), []
    start = backbone.start
    backbone.start = lambda frames, indexes: (sizes.append(len(indexes)), time.sleep(0.3), start(frames, indexes))[-1]
    backbone.decoders = 2
    assert sum(isinstance(event, Decoded) for event in extract_rows([videos[0]] * 8, backbone)) == 8
    assert max(sizes) > 1


def test_paths_are_pulled_only_a_little_ahead_and_closing_ends_the_decoders(videos):
    pulled, before = itertools.count(), set(psutil.Process().children())
    events = extract_rows((videos[1] for _ in pulled), load_backbone(resolve_recipe("pixels")))
    next(events)
    time.sleep(0.5)
    assert set(psutil.Process().children()) > before
    events.close()
    assert next(pulled) < 8
    assert set(psutil.Process().children()) == before


def test_an_error_in_the_paths_comes_after_the_videos_before_it(videos):
    def paths():
        yield videos[0]
        raise OSError("disk full")

    events = extract_rows(paths(), load_backbone(resolve_recipe("pixels")))
    assert [type(event) for event in itertools.islice(events, 2)] == [Rows, Decoded]
    with pytest.raises(OSError, match="disk full"):
        next(events)


def test_no_videos_give_no_events():
    assert list(extract_rows([], load_backbone(resolve_recipe("pixels")))) == []
