"""What the text encoders share: batching, and falling back to the CPU when the GPU is wrong or full."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from extractors.backbones.base import Compute
from extractors.backbones.device_check import DeviceCheck
from extractors.devices import is_out_of_memory
from extractors.threads import torch_threads

# Sentences to token ids (B, N), padded on the right.
Tokenizer = Callable[[list[str]], np.ndarray]
# Token ids (B, N) to rows (B, D).
TextNetwork = Callable[[np.ndarray], np.ndarray]

_SAMPLE_SENTENCES = 4


class BatchedTextEncoder(ABC):
    _tokenize: Tokenizer

    def __init__(self, weights_sha256: str, device: str) -> None:
        self.warnings: list[str] = []
        self._weights_sha256, self._device = weights_sha256, device
        self._network: TextNetwork | None = None
        self._batch_size = 1
        self._lock = threading.Lock()

    def encode(self, sentences: Sequence[str]) -> np.ndarray:
        if not sentences:
            return self.encode([""])[:0]
        # The models were trained on lower case. A lone surrogate, from a mis-decoded argument, becomes "?".
        lowered = [sentence.lower().encode(errors="replace").decode() for sentence in sentences]
        with self._lock:
            return self._encode_tokens(self._tokenize(lowered))

    @abstractmethod
    def _load(self, compute: Compute) -> tuple[TextNetwork, int]:
        """The network on that device, and its preferred batch size."""

    def _encode_tokens(self, tokens: np.ndarray) -> np.ndarray:
        rows = []
        while len(tokens):
            try:
                network = self._network or self._start(tokens[:_SAMPLE_SENTENCES])
                with torch_threads():
                    rows.append(network(tokens[: self._batch_size]))
                tokens = tokens[len(rows[-1]) :]
            except RuntimeError as error:
                if not is_out_of_memory(error) or self._device == "cpu":
                    raise
                self._batch_size = min(self._batch_size, len(tokens)) // 2
                if not self._batch_size:
                    self.warnings.append("Using the CPU for the text encoder: the GPU has too little free memory.")
                    self._device, self._network = "cpu", None
        return np.concatenate(rows)

    def _start(self, sample: np.ndarray) -> TextNetwork:
        check = DeviceCheck(
            "the text encoder", f"text {self._weights_sha256}", self._load, lambda loaded: loaded[0](sample)
        )
        self._network, self._batch_size = check.load(Compute(self._device), has_half_precision=False)
        self.warnings.extend(check.warnings)
        return self._network
