"""Text search through the product's own stages: its accuracy, what it costs the picture, and its speed.

    python -m benchmarks.text_search --data ../shared/data [--folds FOLDER] [--narrated FOLDER WORKSPACE] [NAME ...]

`--folds` is what benchmarks.fit_text_search wrote: each tutorial is then answered with weights that never saw it.
`--narrated` is what benchmarks.narrated made.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import av
import h5py
import numpy as np

import pipeline
from benchmarks import search
from benchmarks.bench import Bench, print_table
from extractors.storage.downloads import cache_folder
from extractors.text.sentence_encoder import SentenceEncoder
from extractors.timed_text.lines import Line
from extractors.timed_text.subtitles import read_subtitle_file
from grounding.text_search import passage_model
from workflows.answering.embedding_cache import EmbeddingCache
from workflows.answering.selection import Localizers, ModelChoice
from workflows.answering.wanted import Wanted
from workflows.search.searcher import Searcher, open_search
from workflows.workspace.context import Context
from workflows.workspace.folder import WorkspaceFolder

_FOLDS = 3


def write_blank(path: Path, seconds: float, lines: Sequence[Line]) -> None:
    """A video of two frames, which differs from all others by its title, and its subtitles."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as file:
        file.metadata["title"] = path.stem
        stream = file.add_stream("libx264", rate=Fraction(200, round(100 * seconds)), width=16, height=16)
        for _ in range(2):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))))
        file.mux(stream.encode())

    def clock(time: float) -> str:
        return f"{time // 3600:02.0f}:{time // 60 % 60:02.0f}:{time % 60:06.3f}"

    cues = [f"{clock(line.start_seconds)} --> {clock(line.end_seconds)}\n{line.text}" for line in lines]
    path.with_suffix(".vtt").write_text("\n\n".join(["WEBVTT", *cues]) + "\n", "utf-8")


@contextmanager
def remembering_sentences() -> Iterator[None]:
    """The same sentences come up in many texts here, so each is encoded once. Nothing is timed in this block."""
    cache, encode, known = EmbeddingCache(cache_folder() / "sentences" / "fitting"), SentenceEncoder.encode, {}

    def remembered(encoder: SentenceEncoder, sentences: Sequence[str]) -> np.ndarray:
        if new := [sentence for sentence in sentences if sentence not in known]:
            known.update(zip(new, cache.vectors(new, lambda batch: encode(encoder, batch)), strict=True))
        return np.stack([known[sentence] for sentence in sentences])

    with patch.object(SentenceEncoder, "encode", remembered):
        yield


class Measures:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments, self.folder = arguments, folder
        self.labels = json.loads((arguments.data / "tutorials" / "labels.json").read_bytes())
        self.scripts = {name: read_subtitle_file(arguments.data / "tutorials" / f"{name}.srt") for name in self.labels}

    @cached_property
    def splices(self) -> dict[str, np.ndarray]:
        with h5py.File(self.arguments.data / "splices" / "siglip2.h5") as file:
            return {name: file[name][()].astype(np.float32) for name in file}

    @remembering_sentences()
    def tutorials(self) -> None:
        for name, own in self.labels.items():
            write_blank(self.folder / "tutorials" / f"{name}.mp4", own["duration"], self.scripts[name])
        subtitled = self.folder / "tutorials", self.folder / "workspace"
        rows = [["All tutorials, subtitles", self._by_speech(list(self.labels), *subtitled)]]
        if narrated := self.arguments.narrated:
            names = list(json.loads((narrated[0] / "labels.json").read_bytes()))
            rows += [["Those narrated, subtitles", self._by_speech(names, *subtitled)]]
            rows += [["Those narrated, recognised", self._by_speech(names, *narrated)]]
        print_table(["By speech", "mIoU, cross-validated" if self.arguments.folds else "mIoU, as fitted"], rows)

    def _by_speech(self, names: list[str], videos: Path, workspace: Path) -> str:
        scores, counts = [], []
        for fold in range(_FOLDS):
            own = [name for name in list(self.labels)[fold::_FOLDS] if name in names]
            (path := self.folder / "fold.json").write_text(
                json.dumps({f"{videos / n}.mp4": self.labels[n] for n in own})
            )
            weights = self.arguments.folds / f"{fold}.json" if self.arguments.folds else passage_model.WEIGHTS_FILE
            with patch.object(passage_model, "WEIGHTS_FILE", weights):
                passage_model.fitted_model.cache_clear()
                evaluation = pipeline.Workspace(workspace).evaluate(path, by="speech")
            passage_model.fitted_model.cache_clear()
            scores.append(evaluation.metrics["mIoU"])
            counts.append(evaluation.pairs)
        return f"{np.average(scores, weights=counts):.1f}"

    @remembering_sentences()
    def mixed(self) -> None:
        """Each track's queries, with the other track about something else."""
        val, train = (json.loads((self.arguments.data / f"splices/{s}.json").read_bytes()) for s in ("val", "train"))
        captions = iter([caption for own in train.values() for caption in own["sentences"][::20]])
        described = {name: [Line(5 * n, 5 * n + 4.6, f"{next(captions)}.") for n in range(12)] for name in val}
        some, footage = dict(list(self.labels.items())[::6]), np.concatenate(list(self.splices.values()))
        under = {name: footage[600 * n :][: round(own["duration"])] for n, (name, own) in enumerate(some.items())}
        rows = [
            self._beside("Splices, with a tutorial's words", "picture", val, self.splices, self.scripts.values()),
            self._beside("Splices, with other clips' captions", "picture", val, self.splices, described.values()),
            self._beside("Tutorials, over the splices", "speech", some, under, map(self.scripts.get, some)),
        ]
        print_table(["mIoU", "Queries", "Their own track", "Every track", "Loss"], rows)

    def _beside(self, title: str, track: str, labels: dict, rows: dict, scripts: Iterator) -> list[str]:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        features = search.empty_import(folder / "workspace")
        for (name, own), lines in zip(labels.items(), scripts, strict=False):
            search.add_video(features, name, rows[name])
            write_blank(folder / f"{name}.mp4", own["duration"], lines)
        (path := folder / "labels.json").write_text(json.dumps({f"{name}.mp4": own for name, own in labels.items()}))
        workspace = pipeline.Workspace(folder / "workspace")
        alone, both = (workspace.evaluate(path, by=by) for by in (track, None))
        scores = alone.metrics["mIoU"], both.metrics["mIoU"]
        return [title, f"{both.pairs}", *(f"{score:.1f}" for score in (*scores, scores[0] - scores[1]))]

    def library(self) -> None:
        """Half of the hours are in videos of an hour, and half in single tutorials."""
        hours, names, count = self.arguments.hours, cycle(self.labels), 0
        for hour in range(hours):
            for own in [list(islice(names, 12))] if hour % 2 else zip(islice(names, 12)):
                # Each copy starts at a time of its own, since the index keeps equal texts once.
                lines, start = [], (count := count + 1) / 100
                for name in own:
                    lines += [Line(start + first, start + last, text) for first, last, text, _ in self.scripts[name]]
                    start += self.labels[name]["duration"]
                write_blank(self.folder / "library" / f"{count}.mp4", start, lines)
        context = Context(WorkspaceFolder(self.folder / "words"))
        with remembering_sentences():
            words = open_search(context, Localizers(), [self.folder / "library"], ModelChoice(by=frozenset({"speech"})))
        questions = [own["sentences"][0] for own in self.labels.values()][:16]
        by_speech = _median_seconds(words, questions)
        by_picture = _median_seconds(search.large_library(self.folder / "pictures", self.splices, hours), questions)
        row = [
            f"{hours}",
            f"{1000 * by_speech:.0f} ms",
            f"{1000 * by_picture:.0f} ms",
            f"{by_speech / by_picture:.2f}x",
        ]
        print_table(["Hours", "Warm query of speech, processor time", "Of the picture", "Ratio"], [row])

    def start(self) -> None:
        name, bench = next(iter(self.labels)), Bench([], "cpu", self.folder)
        write_blank(video := self.folder / "start" / "talk.mp4", self.labels[name]["duration"], self.scripts[name])
        asking = self.folder / "start" / "workspace", "localize", video, "how do I save?", "--by", "speech"
        runs = {
            "`localize --by speech` on 4 minutes, first": bench.pipeline(*asking),
            "Again": bench.pipeline(*asking),
            "One sentence through transformers, and nothing else": bench.run("benchmarks.plain_sentences", "Save it."),
        }
        rows = [[name, f"{run.processor_seconds:.1f}", f"{run.peak_megabytes:.0f}"] for name, run in runs.items()]
        print_table(["Process", "Processor seconds", "Peak MB"], rows)


def _median_seconds(searcher: Searcher, queries: Sequence[str]) -> float:
    times = []
    for query in queries:
        started = time.process_time()
        searcher.search([query], Wanted(10))
        times.append(time.process_time() - started)
    return statistics.median(times[1:])


def main() -> None:
    names = ["tutorials", "mixed", "library", "start"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument("--data", type=Path, required=True, help="a folder with tutorials/ and splices/")
    parser.add_argument("--folds", type=Path)
    parser.add_argument("--narrated", type=lambda path: Path(path).resolve(), nargs=2, metavar=("FOLDER", "WORKSPACE"))
    parser.add_argument("--hours", type=int, default=100)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"there is no benchmark {min(unknown)!r}")
    with tempfile.TemporaryDirectory() as folder:
        measures = Measures(arguments, Path(folder))
        for name in arguments.names or names:
            getattr(measures, name)()


if __name__ == "__main__":
    main()
