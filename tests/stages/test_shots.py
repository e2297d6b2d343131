"""Shots from extraction to the refiner, with a tower of random weights."""

from dataclasses import replace

import numpy as np
import pytest

from extractors.storage.hdf5 import read_arrays, write_arrays
from grounding.models.windows import crop
from grounding.moments import Answer, Moment
from tests.support.commands import run_here
from tests.support.videos import write_video
from workflows.features.loading import VideoFeatures
from workflows.features.store import feature_sets
from workflows.library.library import Library
from workflows.options import SearchOptions
from workflows.refiners.candidates import Candidate, Segment
from workflows.refiners.shot_boundaries import ShotBoundaries
from workflows.workspace.context import Context
from workflows.workspace.folder import WorkspaceFolder

# The second shot lies between two sampled frames. The fourth holds one, and is too like its neighbours for --fast.
CUTS = [1.6, 2.32, 4.2, 4.88]
COLOURS = [(200, 40, 40), (40, 200, 40), (40, 40, 200), (40, 80, 200), (40, 40, 200)]


def draw(time_seconds, size):
    return np.full((size[1], size[0], 3), COLOURS[np.searchsorted(CUTS, time_seconds + 1e-6)], np.uint8)


def extracted(folder, backbone, *options):
    run_here(
        "extract",
        "--videos",
        write_video(folder / "v.mp4", 7, 25, draw=draw),
        "--backbone",
        backbone,
        *options,
        "--workspace",
        folder / "w",
    )
    return opened(folder)


def opened(folder):
    context = Context(WorkspaceFolder(folder / "w"))
    ((video,), (feature_set,)) = Library(context).videos(), feature_sets(context.workspace)
    return context, VideoFeatures(video, feature_set, feature_set.find(video.id, fast=True), 7.0)


def refined(context, features, spans, **options):
    stretch = Segment.of(features.video, features, features.load())
    ranked = [Candidate(Moment(*span, 0.1, fits=False), stretch, Answer(())) for span in spans]
    ranked = ShotBoundaries(context).refine("", ranked, SearchOptions(**options))
    return np.array([(each.moment.start_seconds, each.moment.end_seconds) for each in ranked])


@pytest.mark.parametrize("fast", [[], ["--fast"]])
def test_every_shot_has_a_row_of_its_own_and_the_uniform_rows_stay(tmp_path, tiny_tower, fast):
    _, features = extracted(tmp_path, tiny_tower, *fast)
    uniform, every = features.load(), features.load(every_shot=True)
    assert uniform.spans_seconds.tolist() == [[second, second + 1] for second in range(7)]
    edges = [0, 1, 1.6, 2.32, 3, 4.2, 4.88, 6, 7]
    assert every.spans_seconds == pytest.approx(np.stack([edges[:-1], edges[1:]], axis=1))
    assert np.array_equal(every.rows[[0, 1, 3, 4, 6, 7]], uniform.rows[[0, 1, 2, 3, 5, 6]])
    for short in (2, 5):
        assert not any(np.allclose(every.rows[short], every.rows[short + side], atol=1e-3) for side in (-1, 1))
    assert crop(every, (2, 4.5)).shot_boundaries_seconds == pytest.approx([0.32, 2.2])


def test_stored_boundaries_need_no_video_and_a_file_without_them_is_decoded(tmp_path, tiny_tower):
    context, features = extracted(tmp_path, tiny_tower)
    gone = replace(features, video=replace(features.video, path=str(tmp_path / "gone.mp4")))
    assert features.shots_fingerprint
    assert refined(context, gone, [(0, 1), (2, 4), (5, 7)]) == pytest.approx(np.array([(0, 1), (2.32, 4.2), (4.88, 7)]))

    # As release 0.1 wrote it. That release also has to be able to read today's files.
    arrays, about = read_arrays(path := features.feature_set.path(features.stored.key), 1)
    assert set(about["stored"]) == {"key", "video", "fingerprint", "row_count", "duration_seconds", "warnings"}
    del about["computed_with"]["shots"]
    write_arrays(path, 1, {name: arrays[name] for name in ("rows", "spans_seconds")}, about)
    context, old = opened(tmp_path)
    assert (old.shots_fingerprint, old.identity) == ("", features.identity)
    assert np.array_equal(old.load(every_shot=True).rows, features.load().rows)
    assert refined(context, old, [(0, 1), (5, 7)])[1] == pytest.approx([5, 7])
    assert refined(context, old, [(0, 1), (5, 7)], all=True)[1] == pytest.approx([4.88, 7])
