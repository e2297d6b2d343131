"""The sentence encoder through transformers, as its makers run it: python -m benchmarks.plain_sentences SENTENCE"""

import sys
from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from extractors.text.sentence_encoder import sentence_encoder_folder


def encode(sentences: Sequence[str]) -> np.ndarray:
    folder = sentence_encoder_folder()
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer(list(sentences), padding=True, truncation=True, max_length=256, return_tensors="pt")
    with torch.inference_mode():
        states = AutoModel.from_pretrained(folder).eval()(**tokens).last_hidden_state
    return torch.nn.functional.normalize((states * tokens["attention_mask"][..., None]).sum(1)).numpy()


if __name__ == "__main__":
    encode(sys.argv[1:])
