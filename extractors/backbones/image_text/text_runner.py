"""Running a text tower in batches, on a GPU for as long as that is right and has the memory."""

from collections.abc import Callable

import numpy as np

from extractors.backbones.base import Compute
from extractors.backbones.device_check import DeviceCheck
from extractors.devices import is_out_of_memory

# Token ids (B, N) to rows (B, D).
TextNetwork = Callable[[np.ndarray], np.ndarray]

_SAMPLE_SENTENCES = 4


class TextRunner:
    """`load` makes the network for a device, and says how many sentences it likes at once."""

    def __init__(
        self, load: Callable[[Compute], tuple[TextNetwork, int]], weights_sha256: str, device: str, warnings: list[str]
    ) -> None:
        self._load, self._weights_sha256, self._device, self._warnings = load, weights_sha256, device, warnings
        self._network: TextNetwork | None = None
        self._batch_size = 1

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        rows = []
        while len(tokens):
            try:
                network = self._network or self._start(tokens[:_SAMPLE_SENTENCES])
                rows.append(network(tokens[: self._batch_size]))
                tokens = tokens[len(rows[-1]) :]
            except RuntimeError as error:
                if not is_out_of_memory(error) or self._device == "cpu":
                    raise
                self._batch_size = min(self._batch_size, len(tokens)) // 2
                if not self._batch_size:
                    self._warnings.append("Using the CPU for the text encoder: the GPU has too little free memory.")
                    self._device, self._network = "cpu", None
        return np.concatenate(rows)

    def _start(self, sample: np.ndarray) -> TextNetwork:
        check = DeviceCheck(
            "the text encoder", f"text {self._weights_sha256}", self._load, lambda loaded: loaded[0](sample)
        )
        self._network, self._batch_size = check.load(Compute(self._device), has_half_precision=False)
        self._warnings.extend(check.warnings)
        return self._network
