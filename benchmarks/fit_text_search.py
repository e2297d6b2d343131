"""Fits the passage model's weights, and prints its accuracy, cross-validated by video.

    python -m benchmarks.fit_text_search --data ../shared/data [--write] [--folds FOLDER]

Questions about the tutorials teach it long passages. The splices' training captions teach it short ones and changes of
subject: one to three captions of each clip make up a talk, and another is the query. Each query is also put to a text
that it is not about. For the multilingual encoder, every other query's words are scrambled, as if foreign.
"""

import argparse
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from benchmarks.bench import print_table
from extractors.storage.downloads import cache_folder
from extractors.text.sentence_encoder import MODEL_NAME, MULTILINGUAL_MODEL_NAME, SentenceEncoder
from extractors.timed_text.subtitles import read_subtitle_file
from grounding.moments import Span, iou
from grounding.text_search import Document, TextQuery, subject_of
from grounding.text_search.answer import fitting_score
from grounding.text_search.passage_features import MOST_SENTENCES, PassageFeatures, Passages
from grounding.text_search.passage_model import INSIDE_SCALE, ROLES, WEIGHTS_FILE, PassageModel
from grounding.text_search.query import Phrase
from grounding.text_search.speech import match_speech
from grounding.timed_text import Cue, TimedText
from workflows.encoders.cache import EmbeddingCache

FOLDS = 3
Labels = list[tuple[str, str, Span]]
_QUESTION, _TOPIC = "Questions", "Their topics alone"
_RECALLED, _PARAPHRASE = "Some of a sentence's words, shuffled", "Paraphrased captions"
_ASKING = re.compile(r"^(?:how|where) (?:do|can|would) (?:i|you|we) (.+?)\W*$")
_CLIPS_PER_TALK = 25
# Queries that are made up here count for less than people's questions.
_SHARE_OF_MADE_UP = 0.3
# There are only a few hundred distinct passages, so what doesn't depend on the query is held back the most.
_DECAY, _DECAY_WITHOUT_QUERY, _DECAY_OF_PASSAGE = 0.01, 0.03, 0.001


@dataclass(frozen=True)
class Example:
    kind: str
    fold: int
    passages: Passages
    query: TextQuery
    truth: Span
    features: PassageFeatures


def tutorials(data: Path, chance: random.Random) -> Iterator[tuple[TimedText, Labels]]:
    for name, labels in json.loads((data / "tutorials" / "labels.json").read_bytes()).items():
        cues = tuple(Cue(*line) for line in read_subtitle_file(data / "tutorials" / f"{name}.srt"))
        text = TimedText("speech", cues, labels["duration"], name)
        questions = [(_QUESTION, *pair) for pair in zip(labels["sentences"], labels["timestamps"], strict=True)]
        topics = [(_TOPIC, found[1], span) for _, query, span in questions[::2] if (found := _ASKING.match(query))]
        document = Document.of(text)
        sentences = zip(map(str.split, document.sentences), document.sentence_spans, strict=True)
        long = [(words, span) for words, span in sentences if len(words) > 11]
        recalled = [
            (_RECALLED, " ".join(chance.sample(words, min(12, 2 * len(words) // 3))), span)
            for words, span in chance.sample(long, min(4, len(long)))
        ]
        yield text, questions + topics + recalled


def talks_of_captions(data: Path, chance: random.Random) -> Iterator[tuple[TimedText, Labels]]:
    by_clip = defaultdict(list)
    for name, labels in json.loads((data / "splices" / "train.json").read_bytes()).items():
        for caption, (start, _) in zip(labels["sentences"], labels["timestamps"], strict=True):
            by_clip[name, start].append(caption.strip(" ."))
    # Captions too short to tell their clip from another are left out.
    clips = [long for captions in by_clip.values() if len(long := [c for c in captions if len(c.split()) > 7]) > 1]
    chance.shuffle(clips)
    for first in range(0, len(clips) - _CLIPS_PER_TALK, _CLIPS_PER_TALK):
        lines: list[str] = []
        asked: Labels = []
        for one, query, *others in clips[first : first + _CLIPS_PER_TALK]:
            start = 5 * len(lines)
            lines += [one, *others[: chance.choice([0, 0, 0, 1, 2])]]
            asked.append((_PARAPHRASE, query, (start, 5 * len(lines) - 0.4)))
        cues = tuple(Cue(5 * place, 5 * place + 4.6, f"{line}.") for place, line in enumerate(lines))
        yield TimedText("speech", cues, 5 * len(lines), ""), asked


def embeddings_of(model: str) -> EmbeddingCache:
    return EmbeddingCache(cache_folder() / "sentences" / f"fitting-{model.partition('/')[2]}")


def load(data: Path, name: str) -> list[Example]:
    chance = random.Random(0)
    texts, labels = zip(*tutorials(data, chance), *talks_of_captions(data, chance), strict=True)
    documents = [Document.of(text) for text in texts]
    sentences = [sentence for document in documents for sentence in document.sentences]
    sentences += [subject_of(query) for own in labels for _, query, _ in own]
    model = MULTILINGUAL_MODEL_NAME if name == "multilingual" else MODEL_NAME
    embedded = embeddings_of(model).vectors(sentences, SentenceEncoder(model).encode)
    vectors = dict(zip(sentences, embedded[:, :0] if name == "words" else embedded, strict=True))
    examples = []
    for number, (document, own) in enumerate(zip(documents, labels, strict=True)):
        passages = Passages(document, np.stack([vectors[sentence] for sentence in document.sentences]))
        for kind, text, truth in own:
            query = TextQuery.of(text, vectors[subject_of(text)])
            if name == "multilingual" and len(examples) % 2:
                query = replace(
                    query, subject=Phrase(tuple(f"zq{term[::-1]}x" for term in query.subject.terms)), phrases=()
                )
            examples.append(Example(kind, number % FOLDS, passages, query, truth, passages.features(query)))
    return examples


def elsewhere(examples: Sequence[Example]) -> list[Example]:
    """Each query put to another text: as often one of its own sort as one on another subject."""
    chance, moved = random.Random(0), []
    sorts = [list(dict.fromkeys(e.passages for e in examples if (e.kind == _PARAPHRASE) == sort)) for sort in (0, 1)]
    for example in examples:
        sort = chance.randrange(2)
        passages = chance.choice([each for each in sorts[sort] if each is not example.passages])
        kind = "a like text" if (example.kind == _PARAPHRASE) == sort else "another subject"
        moved.append(replace(example, kind=kind, passages=passages, features=passages.features(example.query)))
    return moved


def fit_passages(examples: Sequence[Example]) -> PassageModel:
    """Maximum likelihood of the true passage. All examples' sentences are the rows of one matrix."""

    def joined(arrays: Iterator[np.ndarray]) -> torch.Tensor:
        return torch.from_numpy(np.concatenate([array.astype(np.float32) for array in arrays]))

    def onwards(values: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.pad(values, (0, MOST_SENTENCES - 1)).unfold(0, MOST_SENTENCES, 1)

    sentences = joined(np.stack([*each.features.sentence.values()], axis=-1) for each in examples)
    passages = joined(np.stack([*each.features.passage.values()], axis=-1) for each in examples)
    barred = joined(np.where(each.passages.exists, 0, -40) for each in examples)
    overlaps = (iou(each.passages.spans, each.truth) * each.passages.exists for each in examples)
    targets = joined((own == own.max()) / (own == own.max()).sum() for own in overlaps)
    owners = torch.arange(len(examples)).repeat_interleave(torch.tensor([len(e.features.fit) for e in examples]))
    goes_on, names = owners == owners.roll(1), examples[0].features

    shares = torch.tensor([1 if each.kind == _QUESTION else _SHARE_OF_MADE_UP for each in examples])

    by_role = torch.zeros(sentences.shape[1], len(ROLES), requires_grad=True)
    by_passage = torch.zeros(passages.shape[2], requires_grad=True)
    decays = torch.tensor(
        [_DECAY_WITHOUT_QUERY if n in examples[0].passages.structure else _DECAY for n in names.sentence]
    )
    optimizer = torch.optim.LBFGS([by_role, by_passage], max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        before, first, inside, last, after = (sentences @ by_role).T
        starts, ends = first + before.roll(1) * goes_on, last + (after * goes_on).roll(-1)
        logits = starts[:, None] + onwards(INSIDE_SCALE * inside).cumsum(1) + onwards(ends) + passages @ by_passage
        logits = logits + barred
        peaks = torch.full((len(examples),), -1e9).scatter_reduce(0, owners, logits.detach().amax(1), "amax")
        logits = logits - peaks[owners, None]
        totals = torch.zeros(len(examples)).index_add(0, owners, logits.clamp_min(-30).exp().sum(1))
        value = (shares @ totals.log() - shares[owners] @ (logits * targets).sum(1)) / shares.sum()
        value = value + (decays @ by_role**2).sum() + _DECAY_OF_PASSAGE * by_passage @ by_passage
        value.backward()
        return value

    optimizer.step(loss)
    return PassageModel(_named(names.sentence, by_role.detach()), _named(names.passage, by_passage.detach()), {})


def fit(present: Sequence[Example], absent: Sequence[Example]) -> PassageModel:
    model, rows, outcomes = fit_passages(present), [], []
    for side in (present, absent):
        for each in side:
            # A text without any evidence gets no moment, and so needs no score.
            for first, last in islice(model.best(each.passages, each.features), 1):
                rows.append({name: values[first, last - first] for name, values in each.features.evidence.items()})
                outcomes.append(side is present)
    return replace(model, presence=_logistic(rows, np.array(outcomes)))


def _logistic(rows: Sequence[dict[str, float]], outcomes: np.ndarray) -> dict[str, float]:
    """By Newton's method. A weight that would count evidence against the query stays at 0."""
    names, inputs = list(rows[0]), np.array([[*row.values()] for row in rows])
    free = np.array([name in ("bias", "query_length") for name in names])
    while True:
        weights = np.zeros(len(names))
        for _ in range(15):
            chances = 1 / (1 + np.exp(-inputs @ weights))
            curvature = inputs.T * (chances * (1 - chances)) @ inputs + np.eye(len(names))
            weights += np.linalg.solve(curvature, inputs.T @ (outcomes - chances) - weights)
        if (weights[~free] >= 0).all():
            return _named(names, weights)
        inputs[:, np.where(free, 0, weights).argmin()] = 0


def _named(names: Sequence[str] | dict, weights: torch.Tensor | np.ndarray) -> dict:
    return dict(zip(names, np.asarray(weights, float).round(3).tolist(), strict=True))


def cross_validate(present: Sequence[Example], absent: Sequence[Example]) -> list[PassageModel]:
    models, rows, scores = [], defaultdict(list), []
    for fold in range(FOLDS):
        models.append(fit(*([each for each in side if each.fold != fold] for side in (present, absent))))
        for side in (present, absent):
            for each in (each for each in side if each.fold == fold):
                answer = match_speech(each.passages, models[-1], each.query, 1, fitting_score(len(each.features.fit)))
                first = answer.moments[0] if answer.moments else None
                overlap = iou((first.start_seconds, first.end_seconds), each.truth) if first and side is present else 0
                scores.append((first.score if first else 0, side is present))
                rows[each.kind if side is present else f"Put to {each.kind}"].append(
                    (overlap, answer.found, scores[-1][0])
                )
    table = [[kind, f"{len(own):,}", *(f"{100 * x:.1f}" for x in np.mean(own, axis=0))] for kind, own in rows.items()]
    print_table(["Queries", "Count", "mIoU", "Found", "Mean score"], table)
    given, is_present = np.array(scores).T
    bins = (given * 10).astype(int)
    error = np.abs(np.bincount(bins, given - is_present)).sum() / len(given)
    print(f"Expected calibration error over ten bins: {100 * error:.1f} points\n")
    return models


def as_json(models: dict[str, PassageModel]) -> str:
    text = json.dumps({name: asdict(model) for name, model in models.items()}, indent=1)
    return re.sub(r"\[[^]]*\]", lambda row: json.dumps(json.loads(row[0])), text) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="a folder with tutorials/ and splices/")
    parser.add_argument("--write", action="store_true", help=f"fit to all videos, and write {WEIGHTS_FILE.name}")
    parser.add_argument(
        "--folds", type=Path, help="a folder for each fold's weights, which benchmarks.text_search reads"
    )
    arguments = parser.parse_args()
    whole, folds = {}, {}
    for name in ("meaning", "words", "multilingual"):
        print(f"By {name}, in percent:\n")
        present = load(arguments.data, name)
        absent = elsewhere(present)
        folds[name] = cross_validate(present, absent)
        if arguments.write:
            whole[name] = fit(present, absent)
    if arguments.write:
        WEIGHTS_FILE.write_text(as_json(whole))
    for fold in range(FOLDS) if arguments.folds else ():
        arguments.folds.mkdir(parents=True, exist_ok=True)
        (arguments.folds / f"{fold}.json").write_text(as_json({name: own[fold] for name, own in folds.items()}))


if __name__ == "__main__":
    main()
