"""Search by a picture: how often a still from a clip of the splices finds that clip among all 124 videos.

    python -m benchmarks.image_search --data ../shared/data [--split val]

Each still is a JPEG of a frame at a random time in its clip.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import pipeline
from extractors.video import DecoderProcess
from grounding.annotations import read_annotations
from grounding.moments import iou


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="a folder with splices/")
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--height", type=int, default=224, help="of the stills; the videos have 224 lines")
    arguments = parser.parse_args()
    splices, random = arguments.data / "splices", np.random.default_rng(0)
    clips = sorted({(row.video, row.windows[0]) for row in read_annotations(splices / f"{arguments.split}.json").rows})
    hits, overlaps, own, others = [], [], [], []
    with tempfile.TemporaryDirectory() as folder, DecoderProcess() as decoder:
        workspace, still = pipeline.Workspace(Path(folder) / "workspace"), Path(folder) / "still.jpg"
        workspace.import_features(splices / "siglip2.h5", name="splices", recipe="siglip2")
        for video, clip in clips:
            (frame,) = decoder.thumbnails(
                splices / "videos" / arguments.split / f"{video}.mp4", [random.uniform(*clip)], arguments.height
            )
            Image.fromarray(frame).save(still)
            matches = workspace.search(image=still).matches
            span = matches[0].moment.start_seconds, matches[0].moment.end_seconds
            hits.append(matches[0].video == video and clip[0] <= np.mean(span) <= clip[1])
            overlaps.append(iou(span, clip) if matches[0].video == video else 0)
            for match in matches:
                (own if match.video == video else others).append(((video, clip), max(match.curves[0].values)))
    print(
        f"{len(clips)} clips: the first moment is in its own for {np.mean(hits):.1%}, mean IoU {np.mean(overlaps):.1%}"
    )
    for name, cosines in (("own video", own), ("best other video", others)):
        best = list(dict(sorted(cosines)).values())
        print(
            f"Highest cosine in the {name}, percentiles 5, 25, 50, 75, 95:",
            np.percentile(best, [5, 25, 50, 75, 95]).round(3),
        )


if __name__ == "__main__":
    main()
