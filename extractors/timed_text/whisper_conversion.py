"""Converts the default Whisper model for CTranslate2, straight from its tensors.

The library's converter writes the same weights, but first spends several seconds importing transformers and torch.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from extractors.backbones.weights.tensor_files import TensorFiles
from extractors.processes import child_environment, end_with, module_command


def convert(source: Path, folder: Path) -> None:
    """In a process of its own, from which torch can be hidden."""
    command = module_command(__name__, source, folder, os.getpid())
    done = subprocess.run(command, env=child_environment(), capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}")


def _convert_here(source: Path, folder: Path) -> None:
    # The library's specifications import torch if they can, though they only need it for torch's own tensors.
    sys.modules["torch"] = None  # type: ignore[assignment]
    from ctranslate2.specs import WhisperSpec

    config, generation, tokenizer = (
        json.loads((source / f"{name}.json").read_bytes()) for name in ("config", "generation_config", "tokenizer")
    )
    spec = WhisperSpec(
        *(config[f"{side}_{size}"] for side in ("encoder", "decoder") for size in ("layers", "attention_heads"))
    )
    _Weights(TensorFiles([source / "model.safetensors"])).fill(spec)
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    spec.register_vocabulary(sorted(ids, key=ids.__getitem__))
    spec.validate()
    spec.optimize(quantization="int8")
    folder.mkdir(parents=True)
    spec.save(str(folder))


class _Weights:
    def __init__(self, tensors: TensorFiles) -> None:
        self._read = lambda name: tensors.read(f"model.{name}")

    def fill(self, spec: Any) -> None:
        self._linear(spec.encoder.conv1, "encoder.conv1")
        self._linear(spec.encoder.conv2, "encoder.conv2")
        spec.decoder.embeddings.weight = spec.decoder.projection.weight = self._read("decoder.embed_tokens.weight")
        for side in ("encoder", "decoder"):
            stack = getattr(spec, side)
            stack.position_encodings.encodings = self._read(f"{side}.embed_positions.weight")
            self._norm(stack.layer_norm, f"{side}.layer_norm")
            for index, layer in enumerate(stack.layer):
                name = f"{side}.layers.{index}"
                self._attention(layer.self_attention, f"{name}.self_attn", ["q", "k", "v"])
                if side == "decoder":
                    self._attention(layer.attention, f"{name}.encoder_attn", ["q"], ["k", "v"])
                self._linear(layer.ffn.linear_0, f"{name}.fc1")
                self._linear(layer.ffn.linear_1, f"{name}.fc2")
                self._norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")

    def _attention(self, spec: Any, name: str, *fused: list[str]) -> None:
        for linear, projections in zip(spec.linear, (*fused, ["out"]), strict=True):
            self._linear(linear, *(f"{name}.{projection}_proj" for projection in projections))
        self._norm(spec.layer_norm, f"{name}_layer_norm")

    def _linear(self, spec: Any, *names: str) -> None:
        """One layer that gives the outputs of all the named ones. Whisper's keys have no bias."""
        weights = [self._read(f"{name}.weight") for name in names]
        biases = [
            np.zeros(len(weight), np.float32) if name.endswith("k_proj") else self._read(f"{name}.bias")
            for name, weight in zip(names, weights, strict=True)
        ]
        spec.weight, spec.bias = np.concatenate(weights), np.concatenate(biases)

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self._read(f"{name}.weight"), self._read(f"{name}.bias")


if __name__ == "__main__":
    end_with(int(sys.argv[3]))
    _convert_here(Path(sys.argv[1]), Path(sys.argv[2]))
