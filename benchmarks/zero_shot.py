"""The zero-shot rule's accuracy on the splices, beside a simple rule on the raw similarity.

    python -m benchmarks.zero_shot --data ../shared/data [--split val]

The simple rule takes the span with the largest mean inside minus mean outside, times sqrt(n (T - n) / T).
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from benchmarks import splices
from benchmarks.bench import print_table
from benchmarks.splices import Video
from extractors.backbones import resolve_recipe
from grounding.arrays import unit
from grounding.moments import Answer, iou
from grounding.zero_shot import ZeroShot
from grounding.zero_shot.decision import decide
from grounding.zero_shot.posterior import Posterior
from grounding.zero_shot.steps import Steps
from workflows.encoders.queries import TextEmbedder
from workflows.workspace.progress import SILENT

_NOISY_MIOU = 0.30
_SCENES_PER_VIDEO = 5


def simple_span(curve: np.ndarray) -> tuple[int, int]:
    first, last = np.triu_indices(len(curve) + 1, 1)
    sums = np.concatenate([[0], np.cumsum(curve - curve.mean())])
    best = ((sums[last] - sums[first]) / np.sqrt(np.maximum((last - first) * (len(curve) - last + first), 1))).argmax()
    return first[best], last[best]


def simple_ious(video: Video, noise: np.ndarray | float = 0.0) -> np.ndarray:
    spans = [simple_span(curve) for curve in video.queries @ unit(video.rows).T + noise]
    return iou(np.minimum(spans, video.duration_seconds), video.truth)


def first_ious(answers: Sequence[Answer], truth: np.ndarray) -> np.ndarray:
    return iou([(answer.moments[0].start_seconds, answer.moments[0].end_seconds) for answer in answers], truth)


def compare(rule: ZeroShot, videos: Sequence[Video], measure: Callable[[np.ndarray], float] = np.mean) -> list[float]:
    """The measure of the IoUs of zero-shot, of the simple rule and of the whole video."""
    ours = [first_ious(rule.answer(video.timeline, video.queries, 1, video.texts), video.truth) for video in videos]
    whole = [iou((0, video.duration_seconds), video.truth) for video in videos]
    return [measure(np.concatenate(ious)) for ious in (ours, [simple_ious(video) for video in videos], whole)]


def compare_under_noise(rule: ZeroShot, videos: Sequence[Video], rng: np.random.Generator) -> list[float]:
    """Both rules get the same white noise on their cosines, as much as brings the simple rule down to 30."""
    noises = [rng.normal(size=(len(video.queries), len(video.rows))) for video in videos]
    size, simple = 0.02, 1.0
    while simple > _NOISY_MIOU:
        size *= 1.05
        simple = np.concatenate([simple_ious(v, size * noise) for v, noise in zip(videos, noises, strict=True)]).mean()
    ours = []
    for video, noise in zip(videos, noises, strict=True):
        steps = Steps.of(video.timeline, rule)
        posterior = Posterior(steps, rule.constants)
        curves = steps.curves(rule.direction(video.queries)) + size * noise / steps.spreads
        answers = [
            decide(posterior, posterior.logits(curve, text), curve, 0, 1)
            for curve, text in zip(curves, video.texts, strict=True)
        ]
        ours.append(first_ious(answers, video.truth))
    return [np.concatenate(ours).mean(), simple]


def across_videos(rule: ZeroShot, videos: Sequence[Video]) -> dict[str, list[float]]:
    """Every query on every video. The simple rule judges by the best frame, and cuts where it finds as many."""
    queries = np.concatenate([video.queries for video in videos])
    own = np.repeat(np.eye(len(videos), dtype=bool), [len(video.queries) for video in videos], axis=1)
    answers = [rule.answer(video.timeline, queries, 1) for video in videos]
    found = np.array([[answer.found for answer in row] for row in answers])
    scores = np.array([[answer.moments[0].score for answer in row] for row in answers])
    peaks = np.array([(queries @ unit(video.rows).T).max(axis=1) for video in videos])
    simple_found = peaks >= np.quantile(peaks[own], 1 - found[own].mean())
    return {
        "Mean score in the query's own video": [scores[own].mean()],
        "Mean score in another video": [scores[~own].mean()],
        "Found in the query's own video": [found[own].mean(), simple_found[own].mean()],
        "Found in another video": [found[~own].mean(), simple_found[~own].mean()],
    }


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
    pairs = list(zip(videos, [*videos[1:], videos[0]], strict=True)) * _SCENES_PER_VIDEO
    results = {
        "mIoU": compare(rule, videos),
        "mIoU, rows averaged over 5 s": compare(rule, [splices.smoothed(video) for video in videos]),
        "mIoU, noise on the curve": compare_under_noise(rule, videos, rng),
        "mIoU, one scene, faint moments": compare(rule, [splices.one_scene(*pair, 0.07, rng) for pair in pairs]),
        "mIoU, one scene, clear moments": compare(rule, [splices.one_scene(*pair, 0.25, rng) for pair in pairs]),
        "R1@0.5, all videos joined into one": compare(rule, [splices.joined(videos)], lambda x: np.mean(x >= 0.5)),
        **across_videos(rule, videos),
    }
    rows = [[name, *(f"{100 * value:.1f}" for value in values), "", ""][:4] for name, values in results.items()]
    print_table([f"{arguments.split} split, percent", "Zero-shot", "Simple rule", "Whole video"], rows)


if __name__ == "__main__":
    main()
