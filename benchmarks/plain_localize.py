"""The plain way to answer from stored rows: `python -m benchmarks.plain_localize MODEL FEATURES QUERY DEVICE`."""

import sys

import h5py
import torch
from transformers import AutoModel, AutoTokenizer


@torch.inference_mode()
def main(folder: str, features: str, query: str, device: str) -> None:
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder).to(device)
    tokens = tokenizer([query.lower()], padding="max_length", max_length=64, return_tensors="pt").to(device)
    vector = model.get_text_features(input_ids=tokens["input_ids"]).pooler_output.cpu()
    with h5py.File(features) as file:
        rows, spans_seconds = torch.from_numpy(file["rows"][:]).float(), file["spans_seconds"][:]
    print(spans_seconds[torch.cosine_similarity(rows, vector).argmax().item()])


if __name__ == "__main__":
    main(*sys.argv[1:])
