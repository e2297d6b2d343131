"""Starting a run from another run's weights."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from extractors.errors import Option, Remedy
from extractors.storage.downloads import file_sha256
from grounding.samples import FIRST_WORD_ID
from workflows.features.store import FeatureKind
from workflows.runs.checkpoints import StoredRun, set_weights, weights_of
from workflows.workspace.errors import InputError
from workflows.workspace.progress import Progress, some_of

if TYPE_CHECKING:
    from grounding.models.base import Model


@dataclass(frozen=True)
class Parent:
    run: StoredRun
    weights: dict[str, np.ndarray]
    words: list[str]
    fingerprint: str

    @classmethod
    def of(cls, run: StoredRun) -> "Parent":
        if parts := run.metadata.retired_parts:
            raise InputError(
                f"{run.metadata.name} was trained with {' and '.join(parts)}, which this release no longer has. It"
                " still answers, but no run can start from it.",
                Remedy("Leave out {}.", Option("init")),
            )
        model, words = run.load()
        return cls(run, weights_of(model), words, file_sha256(run.path)[:20])

    def check_features(self, kind: FeatureKind, progress: Progress) -> None:
        """Nothing tells whether two imports come from one network, so equal widths pass with a warning."""
        name, own = self.run.metadata.name, self.run.metadata.features
        if kind.stands_in_for(own):
            return
        other_network = kind.recipe and own.recipe and kind.recipe.weights_sha256 != own.recipe.weights_sha256
        if other_network or kind.dimension != own.dimension:
            raise InputError(
                f"{name} reads {own} ({own.dimension} wide), and can't go on from {kind} ({kind.dimension} wide).",
                Remedy("Name other {}, or leave out {}.", Option("features"), Option("init")),
            )
        progress.warn(f"{name} was trained on {own}. Its weights help only if {kind} come from the same network.")

    def vocabulary(self, training_words: Iterable[str]) -> tuple[list[str], int]:
        """Its own training words keep their ids, and the new ones follow. Also how many there are of both."""
        trained = list(dict.fromkeys([*self.words[: self.run.metadata.sizes["training_words"]], *training_words]))
        return list(dict.fromkeys([*trained, *self.words])), len(trained)

    def start(self, model: "Model", words: Sequence[str]) -> None:
        """Copy the weights into a new model. The rows of words that the parent never knew stay as they are."""
        weights, sizes = weights_of(model), self.run.metadata.sizes
        id_of = {word: number for number, word in enumerate(words, FIRST_WORD_ID)}
        new_ids = [*range(FIRST_WORD_ID), *(id_of.get(word, 0) for word in self.words)]
        added = model.sizes.training_words - sizes["training_words"]
        reads_words = bool(words) and not self.run.metadata.codes
        misfits = sorted(weights.keys() ^ self.weights.keys())
        for name in sorted(weights.keys() & self.weights.keys()):
            old, new = self.weights[name], weights[name]
            is_table = reads_words and old.ndim == new.ndim > 0 and old.shape[1:] == new.shape[1:]
            if is_table and (len(old), len(new)) == (sizes["words"], model.sizes.words):
                new[new_ids] = old
            elif is_table and len(new) == len(old) + added:
                new[: len(old)] = old
            elif old.shape == new.shape:
                weights[name] = old
            else:
                misfits.append(name)
        if misfits:
            raise InputError(
                f"The weights of {self.run.metadata.name} don't fit these settings: {some_of(misfits, 3)}.",
                Remedy("With {}, leave out the settings that change the model's shape.", Option("init")),
            )
        set_weights(model, weights)
