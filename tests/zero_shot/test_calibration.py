import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from grounding.calibration import LabelledVideo, cross_validate
from grounding.samples import Query
from grounding.zero_shot.constants import DEFAULT
from pipeline import Workspace
from tests.support.commands import run_here
from tests.support.towers import Towers


def sentences(towers, concepts):
    return [
        Query(vector=vector, text=f"a sentence that starts with {vector[0]}") for vector in towers.sentences(concepts)
    ]


def test_fitting_learns_how_long_moments_are_and_that_they_are_found_there():
    towers, videos = Towers(64), []
    for place in range(9):
        # The picture never changes, so only the fitted prior can tell how long the moments are.
        (shown,) = concepts = towers.concepts(1)
        queries = sentences(towers, np.stack([shown] * 5))
        videos.append(LabelledVideo(towers.video(concepts, [150]), queries, [((2.0, 150.0),)] * 5, place % 3))
    fitted, before, after = cross_validate({"a": videos}, sentences(towers, towers.concepts(9)), towers.bank, DEFAULT)
    assert before["a"].miou < 60 < 80 < after["a"].miou
    assert after["a"].mean_score > 50
    assert after["a"].found > 80 > after["a"].found_if_absent
    assert fitted.as_stretch["length"] > DEFAULT.as_stretch["length"]


def test_a_workspace_answers_with_the_constants_that_it_fitted(library, workspace, tiny_tower, tmp_path):
    def best():
        return Workspace().localize(library / "clip0.mp4", "a red screen", zero_shot=True).moments[0].score

    run_here("extract", "--videos", library, "--backbone", tiny_tower)
    rows = [f"{video},{start},{start + 2},thing {start}" for video in library.glob("*.mp4") for start in range(4)]
    (labels := tmp_path / "labels.csv").write_text("\n".join(["video,start,end,query", *rows[:8]]))
    assert "at least 30 labels in 3 videos" in run_here("calibrate", "--annotations", labels, expect=2).err

    labels.write_text("\n".join(["video,start,end,query", *rows]))
    shipped, result = best(), run_here("calibrate", "--annotations", labels, "--json").json
    assert result["before"].keys() == result["after"].keys() == {str(labels)}
    assert best() != shipped

    stored = Path(result["path"])
    stored.write_text(replace(DEFAULT, relevance={**DEFAULT.relevance, "slope": 0.0, "bias": 0.0}).to_json())
    assert best() == 0.5
    stored.write_text(json.dumps({"format_version": 1}))
    assert "damaged" in run_here("search", "a red screen", "--zero-shot", expect=2).err
    stored.unlink()
    assert best() == shipped
