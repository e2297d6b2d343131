"""Text search through the product's own stages: its accuracy, what it costs the picture, and its speed.

    python -m benchmarks.text_search --data ../shared/data [--folds FOLDER] [--narrated FOLDER WORKSPACE] [NAME ...]

`--folds` is what benchmarks.fit_text_search wrote: each tutorial is then answered with weights that never saw it.
`--translations FILE` adds rows for the questions that it translates.
`--narrated` is what benchmarks.narrated made.
"""

import argparse
import json
import random
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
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
from benchmarks.fit_text_search import embeddings_of
from extractors.text.sentence_encoder import SentenceEncoder
from extractors.timed_text.lines import Line
from extractors.timed_text.subtitles import read_subtitle_file
from grounding.moments import iou
from grounding.text_search import Document, passage_model, subject_of
from grounding.text_search.query import Phrase
from grounding.timed_text import Cue, TimedText
from tests.text_search.talks import TALKS
from workflows.retrieval.texts import TextMatcher
from workflows.workspace.context import Context
from workflows.workspace.folder import WorkspaceFolder

_FOLDS = 3
_QUESTIONS_PER_LIBRARY = 200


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
    encode, by_model = SentenceEncoder.encode, defaultdict(dict)

    def remembered(encoder: SentenceEncoder, sentences: Sequence[str]) -> np.ndarray:
        cache, known = embeddings_of(encoder.name), by_model[encoder.name]
        if new := [sentence for sentence in sentences if sentence not in known]:
            known.update(zip(new, cache.vectors(new, lambda batch: encode(encoder, batch)), strict=True))
        return np.stack([known[sentence] for sentence in sentences])

    with patch.object(SentenceEncoder, "encode", remembered):
        yield


@dataclass
class _Track:
    """What the index needs of a stored track."""

    text: TimedText

    def __post_init__(self) -> None:
        self.track, self.fingerprint = self.text.track, self.text.fingerprint

    def load(self) -> TimedText:
        return self.text


class Measures:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments, self.folder = arguments, folder
        self.labels = json.loads((arguments.data / "tutorials" / "labels.json").read_bytes())
        self.translated = json.loads(arguments.translations.read_bytes()) if arguments.translations else {}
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
        if translated := self.translated:
            for title, queries in {
                "Those translated": dict(zip(translated, translated, strict=True)),
                "Their translations": translated,
            }.items():
                rows += [[title, self._by_speech(list(self.labels), *subtitled, queries)]]
        print_table(["By speech", "mIoU, cross-validated" if self.arguments.folds else "mIoU, as fitted"], rows)

    def _by_speech(self, names: list[str], videos: Path, workspace: Path, queries: dict[str, str] | None = None) -> str:
        scores, counts, labels = [], [], dict(self.labels)
        for name, own in self.labels.items() if queries else ():
            pairs = [
                (queries[text], span)
                for text, span in zip(own["sentences"], own["timestamps"], strict=True)
                if text in queries
            ]
            labels[name] = own | {"sentences": [text for text, _ in pairs], "timestamps": [span for _, span in pairs]}
        for fold in range(_FOLDS):
            own = [name for name in list(self.labels)[fold::_FOLDS] if name in names and labels[name]["sentences"]]
            (path := self.folder / "fold.json").write_text(json.dumps({f"{videos / n}.mp4": labels[n] for n in own}))
            with self._weights(fold):
                evaluation = pipeline.Workspace(workspace).evaluate(path, by="speech")
            scores.append(evaluation.metrics["mIoU"])
            counts.append(evaluation.pairs)
        return f"{np.average(scores, weights=counts):.1f} ({sum(counts):,} questions)"

    @contextmanager
    def _weights(self, fold: int) -> Iterator[None]:
        weights = self.arguments.folds / f"{fold}.json" if self.arguments.folds else passage_model.WEIGHTS_FILE
        with patch.object(passage_model, "WEIGHTS_FILE", weights):
            passage_model.fitted_model.cache_clear()
            yield
        passage_model.fitted_model.cache_clear()

    def answers(self) -> None:
        """Questions about short talks whose sentences take 5 s each."""
        matcher, rows = TextMatcher(Context(WorkspaceFolder(self.folder / "talks"))), defaultdict(list)
        for name, (lines, questions) in TALKS.items():
            cues = tuple(Cue(5 * n, 5 * n + 4.6, line) for n, line in enumerate(lines))
            others = {self.translated[text]: own for text, own in questions.items() if text in self.translated}
            asked = questions | others
            answers = matcher.answer(TimedText("speech", cues, 5 * len(lines), name), list(asked), 1)
            for answer, (text, (first, last)) in zip(answers, asked.items(), strict=True):
                start, end = next(((each.start_seconds, each.end_seconds) for each in answer.moments), (0, 0))
                row = 100 * iou((start, end), (5 * first, 5 * last + 4.6)), end - start, max(0, 5 * first - start)
                kind = ("One sentence" if first == last else "Several") + ", translated" * (text in others)
                rows[kind].append((*row, 100 * answer.found))
        table = [[kind, f"{len(own)}", *(f"{x:.1f}" for x in np.mean(own, axis=0))] for kind, own in rows.items()]
        print_table(["Answer", "Questions", "mIoU", "Mean seconds", "Seconds early", "Found"], table)

    @remembering_sentences()
    def found(self) -> None:
        """How often a search says that something fits, in libraries of tutorials."""
        texts = {
            name: TimedText("speech", tuple(Cue(*line) for line in lines), self.labels[name]["duration"], name)
            for name, lines in self.scripts.items()
        }
        matcher, encode = TextMatcher(Context(WorkspaceFolder(self.folder / "found"))), SentenceEncoder().encode
        vectors = {name: encode(Document.of(text).sentences) for name, text in texts.items()}
        names, (topics, captions), chance, table = list(texts), self._absent(), random.Random(0), []
        encode([subject_of(query) for own in self.labels.values() for query in own["sentences"]] + topics + captions)
        for size in (1, 5, len(names)):
            # For each fold and kind of query: whether it is found, and its best sentence's cosine.
            results: dict[tuple[int, str], list] = defaultdict(list)
            for fold in range(_FOLDS):
                own = names[fold::_FOLDS]
                libraries = [names] if size == len(names) else [own[n : n + size] for n in range(0, len(own), size)]
                for library in (library for library in libraries if len(library) == size):
                    index = matcher.open_index({name: [_Track(texts[name])] for name in library})
                    rows = np.concatenate([vectors[name] for name in library])
                    present = [query for name in library if name in own for query in self.labels[name]["sentences"]]
                    present = chance.sample(present, min(len(present), _QUESTIONS_PER_LIBRARY))
                    asked = {"present": present, "topics": topics[fold::_FOLDS], "captions": captions[fold::_FOLDS]}
                    with self._weights(fold):
                        for kind, query in ((kind, query) for kind, queries in asked.items() for query in queries):
                            is_found = any(answer.found for _, answer in index.answers(query, 1))
                            results[fold, kind].append((is_found, (rows @ encode([subject_of(query)])[0]).max()))
            table += _found_rows(size, {key: np.array(own, float) for key, own in results.items()})
        print_table(["Tutorials", "Queries", "Count", "Found, percent", "By the best sentence's cosine"], table)

    def _absent(self) -> tuple[list[str], list[str]]:
        """Topics, and a caption of each test clip, without those of which a tutorial has every content word."""
        topics = json.loads((self.arguments.data / "topics.json").read_bytes())
        clips = json.loads((self.arguments.data / "splices" / "test.json").read_bytes())
        captions = [caption for own in clips.values() for caption in own["sentences"][::3]]
        said = [_stems(" ".join(line.text for line in lines)) for lines in self.scripts.values()]

        def unsaid(queries: Iterable[str]) -> list[str]:
            return [query for query in queries if not any(_stems(query) <= stems for stems in said)]

        return unsaid(topics), unsaid(captions)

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
        with remembering_sentences():
            words = pipeline.Workspace(self.folder / "words").searcher(
                (self.folder / "library").glob("*.mp4"), by="speech"
            )
            words("Index them.")
        questions = [own["sentences"][0] for own in self.labels.values()][:16]
        by_speech = search.median_seconds(words, questions)
        by_picture = search.median_seconds(
            search.large_library(self.folder / "pictures", self.splices, hours).search, questions
        )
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


def _stems(text: str) -> set[int]:
    phrase = Phrase.of(text)
    return set(phrase.hashes[phrase.is_content, 1].tolist())


def _found_rows(size: int, results: dict[tuple[int, str], np.ndarray]) -> list[list[str]]:
    """The plain rule gets a threshold for each size: the one that keeps 90% of the other folds' present queries."""
    folds, rows = range(_FOLDS), []
    others = [np.concatenate([results[other, "present"] for other in folds if other != fold]) for fold in folds]
    least = [np.quantile(own[:, 1], 0.1) for own in others]
    for kind, title in {"present": "Their questions", "topics": "Absent topics", "captions": "Absent captions"}.items():
        found = np.concatenate([results[fold, kind][:, 0] for fold in folds])
        plain = np.concatenate([results[fold, kind][:, 1] >= least[fold] for fold in folds])
        rows.append([f"{size}", title, f"{len(found):,}", f"{100 * found.mean():.1f}", f"{100 * plain.mean():.1f}"])
    return rows


def main() -> None:
    names = ["tutorials", "answers", "found", "mixed", "library", "start"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument("--data", type=Path, required=True, help="a folder with tutorials/ and splices/")
    parser.add_argument("--folds", type=Path)
    parser.add_argument("--translations", type=Path, help="a JSON object from some questions to their translations")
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
