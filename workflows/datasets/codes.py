"""Datasets whose texts repeat."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from grounding.annotations import AnnotationFile
from grounding.codes import code_key, find_codes
from workflows.datasets.dataset import Dataset, Pair


def codes_in(files: Sequence[AnnotationFile], every_text: bool = False) -> list[str]:
    """Each code as it is first written. Each file is judged alone, so that many sentences don't hide a few codes."""
    spellings: dict[str, str] = {}
    for file in files:
        # Verdicts alone code no video: they leave open where else a thing happens.
        plain = [row for row in file.rows if row.correct is None]
        keys = find_codes((row.video, row.query, window) for row in plain for window in row.windows)
        for row in file.rows:
            if every_text or code_key(row.query) in keys:
                spellings.setdefault(code_key(row.query), row.query)
    return [spellings[key] for key in sorted(spellings)]


def with_every_window(dataset: Dataset, merge: bool) -> Dataset:
    """Each pair with the windows of all labels of its video and text. With `merge`, only the first of them stays."""
    alike: dict[Hashable, list[Pair]] = {}
    for pair in dataset.pairs:
        alike.setdefault(_key(pair), []).append(pair)

    def widened(pair: Pair) -> Pair:
        windows = dict.fromkeys(window for other in alike[_key(pair)] for window in other.row.windows)
        correct = all(other.row.correct for other in alike[_key(pair)]) or None
        return replace(pair, row=replace(pair.row, windows=tuple(windows), correct=correct))

    return replace(dataset, pairs=[*map(widened, [own[0] for own in alike.values()] if merge else dataset.pairs)])


def with_absent_codes(dataset: Dataset, codes: Sequence[str]) -> Dataset:
    """Also a pair without windows for each code that a video lacks."""
    known, videos = set(map(_key, dataset.pairs)), {_key(pair)[0]: pair for pair in dataset.pairs}
    every = (replace(pair, row=replace(pair.row, query=code, windows=())) for pair in videos.values() for code in codes)
    return replace(dataset, pairs=[*dataset.pairs, *(pair for pair in every if _key(pair) not in known)])


def _key(pair: Pair) -> tuple[Hashable, str]:
    return pair.features.stored.video_id if pair.features else pair.row.video, code_key(pair.row.query)
