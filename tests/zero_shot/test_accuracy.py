"""With the real SigLIP 2, on videos that the shipped constants were fitted to: these guard against regressions."""

import json

import h5py
import numpy as np
import pytest

from benchmarks import splices
from benchmarks.library import Library, topics_in
from benchmarks.search import read_rows
from benchmarks.zero_shot import across_videos, compare, first_ious
from grounding.annotations import read_annotations
from grounding.samples import Timeline
from grounding.zero_shot import ZeroShot
from workflows.encoders.queries import TextEmbedder
from workflows.workspace.progress import SILENT


@pytest.fixture(scope="module")
def encoder(siglip2):
    return TextEmbedder(siglip2[0], None, "cpu", SILENT)


@pytest.mark.slow
def test_on_natural_footage_it_keeps_its_accuracy_and_finds_its_sentences(shared_data, encoder):
    rule, videos = ZeroShot(encoder.background), splices.load(shared_data / "natural", "labels", encoder)
    answers = [answer for video in videos for answer in rule.answer(video.timeline, video.queries, 1, video.texts)]
    ious = first_ious(answers, np.concatenate([video.truth for video in videos]))
    assert ious.mean() > 0.23
    assert np.mean([answer.found for answer in answers]) > 0.9


def test_a_search_of_a_mixed_library_puts_a_right_video_first_and_knows_when_nothing_fits(
    shared_data, siglip2, tmp_path
):
    library = Library(tmp_path, read_rows(shared_data, "natural", "splices"))
    results = topics_in([library], json.loads((shared_data / "topics.json").read_bytes()))
    first, present, absent = (rows[:, 0].mean() for rows in results.values())
    assert first >= 0.95 and present >= 0.9 and absent <= 0.1
    matches = (result := library.workspace.search("flute")).matches
    assert "more may fit in v_o1WPnnvs00I" in result.note
    assert [match.video == "v_o1WPnnvs00I" for match in matches] == [True] * 3 + [False] * 7


def test_nonsense_is_found_in_hardly_any_of_the_splices(shared_data, encoder):
    rule, text = ZeroShot(encoder.background), "a giraffe eats a spaceship"
    vector = encoder.encode([text])[0].vector[None]
    with h5py.File(shared_data / "splices" / "siglip2.h5", locking=False) as features:
        answers = [
            rule.answer(Timeline.evenly(rows[()], len(rows)), vector, 1, [text])[0] for rows in features.values()
        ]
    # One clip is about a NASA satellite, and passes.
    assert len(answers) == 124 and sum(answer.found for answer in answers) <= 1


@pytest.mark.slow
def test_on_the_splices_it_keeps_its_accuracy_also_in_a_long_video_and_a_library(shared_data, encoder, tmp_path):
    rule, videos = ZeroShot(encoder.background), splices.load(shared_data / "splices", "val", encoder)
    assert compare(rule, videos)[0] > 0.72
    assert compare(rule, [splices.smoothed(video) for video in videos])[0] > 0.6
    assert compare(rule, [splices.joined(videos)], lambda ious: np.mean(ious >= 0.5))[0] > 0.57
    *_, own, others = (ours for ours, *_ in across_videos(rule, videos).values())
    assert own > 0.89 and others < 0.18
    rows, labels = read_rows(shared_data, "splices"), read_annotations(shared_data / "splices/val.json").rows
    library = Library(tmp_path, {label.video: rows[label.video] for label in labels})
    assert library.own_video_first(labels, 0.5)[:, 0].mean() > 0.54
