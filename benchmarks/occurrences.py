"""How often `--all` gives exactly the true shots.

    python -m benchmarks.occurrences --data ../shared/data [--split val]

For each caption of the splices, an edit puts up to three pieces of its clip among pieces of other videos. Pieces last
from 1 to 6 s. A vague caption may fit other pieces too, which counts against the result.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import splices
from benchmarks.bench import print_table
from extractors.backbones import resolve_recipe
from grounding.moments import Span, iou
from grounding.occurrences import every_occurrence
from grounding.samples import Timeline
from grounding.zero_shot import ZeroShot
from workflows.encoders.queries import TextEmbedder
from workflows.workspace.progress import SILENT


def edit(
    clip: np.ndarray, others: Sequence[np.ndarray], count: int, rng: np.random.Generator
) -> tuple[Timeline, list[Span]]:
    pieces, places = [], []
    for turn in range(4):
        sources = [others[place] for place in rng.integers(len(others), size=rng.integers(1, 3))]
        for rows in sources + [clip] * (turn < count):
            length = min(len(rows), rng.integers(1, 7))
            pieces.append(rows[rng.integers(len(rows) - length + 1) :][:length])
        places += [len(pieces) - 1] * (turn < count)
    edges = np.cumsum([0.0, *map(len, pieces)])
    timeline = replace(Timeline.evenly(np.concatenate(pieces), edges[-1]), shot_boundaries_seconds=edges[1:-1])
    return timeline, [(edges[place], edges[place + 1]) for place in places]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="a folder that holds splices/")
    parser.add_argument("--split", choices=["val", "test"], default="test")
    arguments = parser.parse_args()
    if not (arguments.data / "splices" / "siglip2.h5").is_file():
        parser.error(f"{arguments.data} has no splices/siglip2.h5")

    encoder = TextEmbedder(resolve_recipe("siglip2"), None, "auto", SILENT)
    rule, rng = ZeroShot(encoder.background), np.random.default_rng(0)
    videos = splices.load(arguments.data / "splices", arguments.split, encoder)
    clips = [[video.rows[int(np.ceil(start)) : int(end)] for start, end in video.truth] for video in videos]
    exact: dict[int, list[bool]] = {count: [] for count in range(4)}
    is_right = []
    for video, own in zip(videos, clips, strict=True):
        others = [clip for each in clips if each is not own for clip in each]
        for query, clip in zip(video.queries, own, strict=True):
            timeline, truth = edit(clip, others, count := int(rng.integers(4)), rng)
            (answer,) = rule.answer(timeline, query[None], 1)
            moments = every_occurrence(timeline, answer, timeline.duration_seconds)
            spans = [(moment.start_seconds, moment.end_seconds) for moment in moments]
            exact[count].append(sorted(spans) == truth)
            is_right += [any(iou(span, each) > 0.5 for each in truth) for span in spans]
    rows = [[f"Exactly the {count} true shots", f"{np.mean(outcomes):.0%}"] for count, outcomes in exact.items()]
    rows += [["Moments that are right", f"{np.mean(is_right):.0%}"]]
    print_table([f"{arguments.split} split", ""], rows)


if __name__ == "__main__":
    main()
