"""A frozen sentence encoder, which stands in for the Skip-thought vectors of ABLR's ablations."""

from collections.abc import Sequence

import numpy as np

from extractors.errors import DownloadError

MODEL_NAME = "sentence-transformers/all-MiniLM-L6-v2"
_BATCH_SIZE = 64


class SentenceEncoder:
    def __init__(self) -> None:
        from transformers import AutoModel, AutoTokenizer

        try:
            self._tokenizer = AutoTokenizer.from_pretrained(MODEL_NAME)
            self._model = AutoModel.from_pretrained(MODEL_NAME, use_safetensors=True).eval()
        except OSError as error:
            raise DownloadError(f"Could not load {MODEL_NAME}: {error}") from error

    def encode(self, sentences: Sequence[str]) -> np.ndarray:
        """The unit-length mean of each sentence's token states, as the model was trained to give."""
        import torch

        vectors = []
        for first in range(0, len(sentences), _BATCH_SIZE):
            batch = list(sentences[first : first + _BATCH_SIZE])
            tokens = self._tokenizer(batch, padding=True, truncation=True, max_length=256, return_tensors="pt")
            with torch.inference_mode():
                states = self._model(**tokens).last_hidden_state
            vectors.append(torch.nn.functional.normalize((states * tokens["attention_mask"][..., None]).sum(1)))
        return torch.cat(vectors).numpy()
