"""A frozen sentence encoder, which stands in for the Skip-thought vectors of ABLR's ablations."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from extractors.backbones.weights import hub

MODEL_NAME = hub.SENTENCE_ENCODER_REPOSITORY
_BATCH_SIZE = 64


def sentence_encoder_folder() -> Path:
    """The model's folder, downloaded if need be."""
    return hub.model_folder(MODEL_NAME, hub.TEXT_FILES)


class SentenceEncoder:
    def __init__(self) -> None:
        folder = sentence_encoder_folder()
        from extractors.backbones.image_text.stock_towers import quiet_transformers

        with quiet_transformers(folder) as transformers:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, local_files_only=True)
            self._model = transformers.AutoModel.from_pretrained(folder, local_files_only=True).eval()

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
