"""The texts that go through a text tower: a query's, and the generic sentences that it is compared with."""

from importlib.resources import files

import numpy as np

from grounding.zero_shot.similarity import unit


def prompts(query: str) -> list[str]:
    """The texts to encode for a query. Templates such as "a photo of ..." cost a pass each and gain nothing."""
    return [query]


def combine(vectors: np.ndarray) -> np.ndarray:
    """One unit vector, (D,), from the (n_prompts, D) vectors of a query's prompts."""
    return unit(unit(vectors).mean(axis=0))


def bank_sentences() -> list[str]:
    """Generic sentences. A frame that fits one of them far better than the query is unlikely to show the query."""
    return files(__package__).joinpath("bank.txt").read_text(encoding="utf-8").splitlines()
