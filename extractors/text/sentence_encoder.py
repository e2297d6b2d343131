"""Small frozen sentence encoders. They match queries with timed text; one stands in for ABLR's Skip-thought vectors.

They run in numpy, since importing transformers takes far longer than answering a query.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from extractors.backbones.weights import hub
from extractors.backbones.weights.tensor_files import TensorFiles
from extractors.errors import ExtractorError
from extractors.threads import in_parts, serial_numpy

MODEL_NAME, MULTILINGUAL_MODEL_NAME = hub.SENTENCE_ENCODER_REPOSITORY, hub.MULTILINGUAL_ENCODER_REPOSITORY
# The models are pinned by their hashes, so their shapes are known.
DIMENSION, _HEADS = 384, 12
_LAYERS_AND_MOST_TOKENS = {MODEL_NAME: (6, 256), MULTILINGUAL_MODEL_NAME: (12, 128)}
_BATCH_TOKENS = 192


def sentence_encoder_folder(name: str = MODEL_NAME) -> Path:
    """The model's folder, downloaded if need be."""
    return hub.model_folder(name, (*hub.TEXT_FILES, "tokenizer.json"))


class SentenceEncoder:
    def __init__(self, name: str = MODEL_NAME) -> None:
        from tokenizers import Tokenizer

        folder, (self._layers, most_tokens) = sentence_encoder_folder(name), _LAYERS_AND_MOST_TOKENS[name]
        self.name, self._tensors = name, TensorFiles(hub.weights_in(folder))
        self._tensor = cache(self._tensors.read)
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # The library raises no narrower class.
            raise ExtractorError(f"{folder / 'tokenizer.json'} is damaged. Delete it, and try again.") from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(most_tokens)

    def encode(self, sentences: Sequence[str]) -> np.ndarray:
        """The unit-length mean of each sentence's token states, as the model was trained to give."""
        batches: list[list[list[int]]] = []
        for sentence in sentences:
            if not batches or sum(map(len, batches[-1])) >= _BATCH_TOKENS:
                batches.append([])
            batches[-1].append(self._tokenizer.encode(sentence).ids)
        with serial_numpy():
            vectors = np.concatenate([self._summed_states(batch) for batch in batches])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _summed_states(self, batch: list[list[int]]) -> np.ndarray:
        """The sentences' tokens are the rows of one matrix, so that none is padding."""
        edges = np.cumsum([0, *map(len, batch)])
        states = self._tensor("embeddings.word_embeddings.weight")[np.concatenate(batch)]
        states += self._tensor("embeddings.position_embeddings.weight")[[i for ids in batch for i in range(len(ids))]]
        states = self._norm(states + self._tensor("embeddings.token_type_embeddings.weight")[0], "embeddings")
        for layer in (f"encoder.layer.{index}" for index in range(self._layers)):
            parts = [self._linear(states, f"{layer}.attention.self.{name}") for name in ("query", "key", "value")]
            mixed = np.concatenate([_attend(*(part[first:stop] for part in parts)) for first, stop in pairwise(edges)])
            attended = self._linear(mixed, f"{layer}.attention.output.dense")
            states = self._norm(states + attended, f"{layer}.attention.output")
            hidden = _gelu(self._linear(states, f"{layer}.intermediate.dense"))
            states = self._norm(states + self._linear(hidden, f"{layer}.output.dense"), f"{layer}.output")
        return np.add.reduceat(states, edges[:-1])

    def _linear(self, states: np.ndarray, name: str) -> np.ndarray:
        weight, bias = self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")
        return in_parts(lambda own: states @ weight[own].T + bias[own], weight)

    def _norm(self, states: np.ndarray, name: str) -> np.ndarray:
        centred = states - states.mean(axis=-1, keepdims=True)
        unit = centred / np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + 1e-12)
        return unit * self._tensor(f"{name}.LayerNorm.weight") + self._tensor(f"{name}.LayerNorm.bias")


def _attend(*projections: np.ndarray) -> np.ndarray:
    queries, keys, values = (part.reshape(len(part), _HEADS, -1).swapaxes(0, 1) for part in projections)
    scores = queries @ keys.swapaxes(1, 2) / math.sqrt(DIMENSION // _HEADS)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return (weights @ values / weights.sum(axis=-1, keepdims=True)).swapaxes(0, 1).reshape(-1, DIMENSION)


def _gelu(x: np.ndarray) -> np.ndarray:
    """The exact GELU. numpy has no erf, so this is Abramowitz and Stegun's formula 7.1.26, good to 1.5e-7."""
    size = np.abs(x)
    t = 1 / (1 + 0.3275911 / math.sqrt(2) * size)
    tail = np.exp(-0.5 * x * x) * size
    series = 1.061405429 * t
    for coefficient in (-1.453152027, 1.421413741, -0.284496736, 0.254829592):
        series += coefficient
        series *= t
    return np.maximum(x, 0) - 0.5 * series * tail
