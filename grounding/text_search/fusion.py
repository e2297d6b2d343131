"""One ranking from the answers of several tracks."""

from collections.abc import Sequence

from grounding.moments import Answer


def fuse(answers: Sequence[Answer]) -> list[Answer]:
    """One query's answers from all tracks, in the same order, with scores that sort into one ranking."""
    return list(answers)
