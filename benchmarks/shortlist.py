"""How often the 128 s that `--vlm` shows hold half or more of the true moment, with natural's videos joined into one.

    python -m benchmarks.shortlist --data ../shared/data

For the cross-validated figure, each third of the videos gets the settings that are best on the other two.
"""

import argparse
import itertools
import json
from pathlib import Path

import h5py
import numpy as np

from benchmarks.bench import print_table
from extractors.backbones import resolve_recipe
from grounding.moments import Span
from grounding.samples import Timeline
from grounding.zero_shot import ZeroShot
from workflows.encoders.queries import TextEmbedder
from workflows.refiners.candidates import Candidate, Segment
from workflows.refiners.vlm_shortlist import BLUR_SECONDS, SHARPNESS, Excerpt, shortlist
from workflows.workspace.progress import SILENT
from workflows.workspace.videos import VideoFile

_FOLDS = 3


def holds(excerpts: list[Excerpt], truth: Span) -> bool:
    shared = sum(max(0, min(each.end_seconds, truth[1]) - max(each.start_seconds, truth[0])) for each in excerpts)
    return 2 * shared >= truth[1] - truth[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="a folder that holds natural/")
    if not ((folder := parser.parse_args().data / "natural") / "siglip2.h5").is_file():
        parser.error(f"there is no {folder / 'siglip2.h5'}")

    labels = json.loads((folder / "labels.json").read_text(encoding="utf-8"))
    with h5py.File(folder / "siglip2.h5", locking=False) as features:
        rows = [features[name][()].astype(np.float32) for name in labels]
    starts = np.cumsum([0.0, *map(len, rows)])
    truth = np.concatenate([starts[at] + np.array(video["timestamps"]) for at, video in enumerate(labels.values())])
    folds = np.concatenate([[at % _FOLDS] * len(video["sentences"]) for at, video in enumerate(labels.values())])

    encoder = TextEmbedder(resolve_recipe("siglip2"), None, "auto", SILENT)
    queries = encoder.encode([sentence for video in labels.values() for sentence in video["sentences"]])
    stretch = Segment(
        VideoFile("joined", ""), starts[-1], None, joined := Timeline.evenly(np.concatenate(rows), starts[-1])
    )
    # The shortlist reads the curve, so more moments would change nothing.
    answers = ZeroShot(encoder.background).answer(joined, np.array([query.vector for query in queries]), 1)
    ranked = [[Candidate(answer.moments[0], stretch, answer)] for answer in answers]

    def hits(sharpness: float, blur_seconds: float) -> np.ndarray:
        lists = (shortlist(each, sharpness=sharpness, blur_seconds=blur_seconds) for each in ranked)
        return np.array([holds(excerpts, span) for excerpts, span in zip(lists, truth, strict=True)])

    grid = np.array([hits(*settings) for settings in itertools.product((1, 2, 3, 4), (2, 4, 8))])
    held_out = [grid[grid[:, folds != fold].mean(axis=1).argmax(), folds == fold] for fold in range(_FOLDS)]
    figures = {"As shipped": hits(SHARPNESS, BLUR_SECONDS), "Cross-validated": np.concatenate(held_out)}
    print_table(
        [f"{len(truth)} queries in {starts[-1]:,.0f} s", "Held"],
        [[name, f"{each.mean():.1%}"] for name, each in figures.items()],
    )


if __name__ == "__main__":
    main()
