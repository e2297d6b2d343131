"""SigLIP's text encoder. A few sentences are answered in numpy, in less time than importing torch takes."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from extractors.backbones.base import Compute
from extractors.backbones.image_text.model_folder import ModelFolder
from extractors.backbones.image_text.text_runner import BatchedTextEncoder, TextNetwork, Tokenizer
from extractors.backbones.weights.tensor_files import TensorFiles
from extractors.devices import resolve_device
from extractors.errors import ExtractorError
from extractors.threads import in_parts, serial_numpy

# Above this many sentences, torch's faster kernels make up for the seconds that importing it takes.
_MOST_SENTENCES_FOR_NUMPY = 32
_BATCH_SENTENCES = 8


class SiglipTextEncoder(BatchedTextEncoder):
    def __init__(self, folder: ModelFolder, device: str) -> None:
        super().__init__(folder.sha256(), device if device == "auto" else resolve_device(device))
        self._tensors = TensorFiles(folder.weights)
        self._read: Callable[[str], np.ndarray] = self._tensors.read
        self._read_and_keep = cache(self._tensors.read)
        self._shape = folder.encoder_shape("text")
        self._positions = self._tensors.read("text_model.embeddings.position_embedding.weight")
        self._tokenize = _tokenizer(folder, len(self._positions))

    def _encode_tokens(self, tokens: np.ndarray) -> np.ndarray:
        if len(tokens) > _MOST_SENTENCES_FOR_NUMPY:
            return super()._encode_tokens(tokens)
        batches = np.split(tokens, range(_BATCH_SENTENCES, len(tokens), _BATCH_SENTENCES))
        with serial_numpy():
            vectors = np.concatenate([self._in_numpy(batch) for batch in batches])
        # A process that asks once stays small. One that asks again keeps the layers mapped, which saves a third.
        self._read = self._read_and_keep
        return vectors

    def _load(self, compute: Compute) -> tuple[TextNetwork, int]:
        from extractors.backbones.image_text.siglip_encoders import text_encoder

        return text_encoder(self._tensors, self._shape, self._embed, compute)

    def _embed(self, tokens: np.ndarray) -> np.ndarray:
        return self._tensors.read("text_model.embeddings.token_embedding.weight", tokens) + self._positions

    def _in_numpy(self, tokens: np.ndarray) -> np.ndarray:
        states = self._embed(tokens)
        for index in range(self._shape.layers):
            layer = f"encoder.layers.{index}"
            context = self._norm(states, f"{layer}.layer_norm1")
            # Only the last position is pooled, so the last layer computes no other.
            kept = slice(-1, None) if index == self._shape.layers - 1 else slice(None)
            states = states[:, kept] + self._attend(context[:, kept], context, f"{layer}.self_attn")
            hidden = self._linear(self._norm(states, f"{layer}.layer_norm2"), f"{layer}.mlp.fc1", _gelu)
            states += self._linear(hidden, f"{layer}.mlp.fc2")
        return self._linear(self._norm(states[:, -1], "final_layer_norm"), "head")

    def _attend(self, asking: np.ndarray, context: np.ndarray, name: str) -> np.ndarray:
        def by_head(states: np.ndarray, projection: str) -> np.ndarray:
            projected = self._linear(states, f"{name}.{projection}")
            return projected.reshape(*states.shape[:2], self._shape.heads, -1).swapaxes(1, 2)

        queries, keys, values = by_head(asking, "q_proj"), by_head(context, "k_proj"), by_head(context, "v_proj")
        scores = queries @ keys.swapaxes(2, 3) / math.sqrt(queries.shape[-1])
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = weights @ values / weights.sum(axis=-1, keepdims=True)
        return self._linear(mixed.swapaxes(1, 2).reshape(asking.shape), f"{name}.out_proj")

    def _linear(
        self, states: np.ndarray, name: str, activation: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> np.ndarray:
        weight, bias = (self._read(f"text_model.{name}.{part}") for part in ("weight", "bias"))
        columns = np.ascontiguousarray(states.reshape(-1, states.shape[-1]).T)
        outputs = in_parts(lambda own: activation((weight[own] @ columns).T + bias[own]), weight)
        return outputs.reshape(*states.shape[:-1], -1)

    def _norm(self, states: np.ndarray, name: str) -> np.ndarray:
        centred = states - states.mean(axis=-1, keepdims=True)
        unit = centred / np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + self._shape.epsilon)
        return unit * self._read(f"text_model.{name}.weight") + self._read(f"text_model.{name}.bias")


def _gelu(x: np.ndarray) -> np.ndarray:
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def _tokenizer(folder: ModelFolder, length: int) -> Tokenizer:
    settings, vocabulary = folder.settings("tokenizer_config.json"), folder.path / "tokenizer.model"
    is_gemma = str(settings.get("tokenizer_class")).startswith("Gemma") and vocabulary.is_file()
    if not (is_gemma and settings.get("add_eos_token") and settings.get("add_bos_token") is False):
        from extractors.backbones.image_text.stock_encoders import stock_tokenizer

        return stock_tokenizer(folder, length)

    # The same 256,000 pieces take seconds and 400 MB to load from tokenizer.json.
    from sentencepiece import SentencePieceProcessor

    try:
        pieces = SentencePieceProcessor(model_proto=vocabulary.read_bytes())
    except (OSError, RuntimeError) as error:
        raise ExtractorError(f"{vocabulary} is damaged or can't be read. Download it again.") from error

    def tokenize(sentences: list[str]) -> np.ndarray:
        tokens = np.full((len(sentences), length), pieces.pad_id())
        for row, sentence in zip(tokens, sentences, strict=True):
            ids = [*pieces.encode(sentence)[: length - 1], pieces.eos_id()]
            row[: len(ids)] = ids
        return tokens

    return tokenize
