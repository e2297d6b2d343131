"""The evidence of the words in a video's file name and folders."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from grounding.arrays import sigmoid
from grounding.moments import Answer, Moment
from grounding.text_search.query import Phrase, subject_of
from grounding.text_search.terms import hashes
from workflows.refiners.candidates import Candidate, Segment

# Set by hand: what a moment's logit gains when its video's name alone has all the query's words, and the most that a
# name scores by itself.
_GAIN, _SCORE_OF_A_NAME = 3.0, 0.4
# Shorter Latin words and numbers are mostly counters and pieces of ids.
_FEWEST_LETTERS = 3


@dataclass(frozen=True)
class NameMatch:
    video: Segment
    name: str
    # From 0 to 1: the share of the query's words that the name has, each counted by how few other names have it.
    weight: float
    has_every_word: bool


class FileNames:
    def __init__(self, videos: Collection[Segment], sources: Collection[Path]) -> None:
        """The folders above those that were added to the library say nothing about a video."""
        above = sorted((f"{source}{os.sep}", len(str(source.parent).rstrip(os.sep)) + 1) for source in sources)
        self._names: dict[Segment, str] = {}
        self._holders: defaultdict[str, set[Segment]] = defaultdict(set)
        for whole in videos:
            path = whole.video.path
            name = next((path[length:] for start, length in above if path.startswith(start)), None) or Path(path).name
            self._names[whole] = name
            for term in Phrase.of(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name.rpartition(".")[0] or name)).terms:
                if len(term) >= _FEWEST_LETTERS or not term.isascii():
                    self._holders[term].add(whole)

    def matches(self, query: str, paths: Container[str]) -> dict[str, NameMatch]:
        """By video id, among the files with these paths. A word that all their names have counts for nothing."""
        phrase, among = Phrase.of(subject_of(query)), {whole for whole in self._names if whole.video.path in paths}
        words = {term for term, is_content in zip(phrase.terms, phrase.is_content, strict=True) if is_content}
        weights, found = defaultdict[Segment, float](float), Counter[Segment]()
        for word in words:
            # Only terms that begin alike are stemmed, since the stemmer is slow to import.
            alike = [term for term in self._holders if term[:_FEWEST_LETTERS] == word[:_FEWEST_LETTERS]]
            same = [term for term in alike if term == word or hashes([term])[0, 1] == hashes([word])[0, 1]]
            for whole in (holders := {whole for term in same for whole in self._holders[term] & among}):
                weights[whole] += math.log(len(among) / len(holders), max(len(among), 2)) / len(words)
                found[whole] += 1
        return {
            whole.video.id: NameMatch(whole, self._names[whole], weight, found[whole] == len(words))
            for whole, weight in sorted(weights.items(), key=lambda pair: (pair[1], pair[0].video.path))
            if weight
        }


def with_names(candidates: list[Candidate], names: Mapping[str, NameMatch]) -> list[Candidate]:
    """A name raises its video's moments, and makes none fit. One with every word stands for a video where none does."""

    def raised(candidate: Candidate) -> Candidate:
        if (own := names.get(candidate.segment.video.id)) is None or not 0 < (score := candidate.moment.score) < 1:
            return candidate
        score = float(sigmoid(math.log(score / (1 - score)) + _GAIN * own.weight))
        return replace(candidate, moment=replace(candidate.moment, score=score))

    fitting = {each.segment.video.id for each in candidates if each.moment.fits is not False}
    alone = {id_: own for id_, own in names.items() if own.has_every_word and id_ not in fitting}
    return [*map(raised, candidates)] + [
        Candidate(moment, own.video, Answer((moment,)), ends_on_rows=False)
        for own in alone.values()
        for moment in [Moment(0.0, own.video.duration_seconds, _SCORE_OF_A_NAME * own.weight, "name", own.name, True)]
    ]
