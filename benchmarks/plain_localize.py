"""The plain way to answer: `python -m benchmarks.plain_localize MODEL FEATURES_OR_VIDEO QUERY DEVICE`."""

import sys
from pathlib import Path

import h5py
import torch
from transformers import AutoModel, AutoTokenizer

from benchmarks import plain_extraction


@torch.inference_mode()
def main(folder: str, source: str, query: str, device: str) -> None:
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder).to(device)
    tokens = tokenizer([query.lower()], padding="max_length", max_length=64, return_tensors="pt").to(device)
    vector = model.get_text_features(input_ids=tokens["input_ids"]).pooler_output.cpu()
    if source.endswith(".h5"):
        with h5py.File(source) as file:
            rows = file["rows"][:]
    else:
        rows = plain_extraction.siglip2(Path(folder), device, model)([Path(source)])
    print(torch.cosine_similarity(torch.from_numpy(rows).float(), vector).argmax().item())


if __name__ == "__main__":
    main(*sys.argv[1:])
