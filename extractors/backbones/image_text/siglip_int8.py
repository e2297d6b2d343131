"""SigLIP's image encoder in int8 on ONNX Runtime, for fast features on a CPU. It needs no calibration, and no torch.

A transformer keeps a few channels far larger than the rest, and one scale for all then rounds the rest away. So a
layer's inputs and weights are both turned by the same Hadamard matrix first: the product is unchanged, and a large
channel is spread over its neighbours.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from extractors.backbones.base import Backbone
from extractors.backbones.cpu_runner import ThreadedBackbone
from extractors.backbones.image_text.model_folder import ModelFolder
from extractors.backbones.onnx_graph import Graph
from extractors.backbones.weights.tensor_files import TensorFiles
from extractors.devices import usable_threads
from extractors.recipe import Recipe

_TURNED_CHANNELS = 64
# Turning the wide layer's output costs four times as much, so there the groups are smaller.
_TURNED_HIDDEN_CHANNELS = 16
_INT8_PRODUCT = "com.microsoft.DynamicQuantizeMatMul"


def load_int8_image_encoder(recipe: Recipe, folder: ModelFolder, threads: int | None) -> Backbone:
    encoder = _Encoder(folder)
    run, side = encoder.compile(), encoder.patch_side
    mean, std = np.array(recipe.mean, np.float32), np.array(recipe.std, np.float32)

    def row(window: np.ndarray) -> np.ndarray:
        frame = window[0, :, :, ::-1] if recipe.channel_order == "bgr" else window[0]
        down, across = (length // side for length in frame.shape[:2])
        patches = frame[: down * side, : across * side].reshape(down, side, across, side, 3).swapaxes(1, 2)
        return run(((patches - mean) / std).reshape(1, down * across, -1)).ravel()

    return ThreadedBackbone(recipe, row, "int8", "ONNX Runtime", threads or usable_threads())


class _Encoder:
    """Adds the layers to a graph. States are (1, patches, channels), and weights (outputs, inputs) as stored."""

    def __init__(self, folder: ModelFolder) -> None:
        self._tensors, self._shape = TensorFiles(folder.weights), folder.encoder_shape("vision")
        self._graph = Graph()
        self._add = self._graph.add
        self.patch_side = self["embeddings.patch_embedding.weight"].shape[-1]
        self._patches, self._width = self["embeddings.position_embedding.weight"].shape

    def __getitem__(self, name: str) -> np.ndarray:
        return self._tensors.read(f"vision_model.{name}")

    def compile(self) -> Callable[[np.ndarray], np.ndarray]:
        embedding = self["embeddings.patch_embedding.weight"].transpose(2, 3, 1, 0).reshape(-1, self._width)
        offsets = self["embeddings.position_embedding.weight"] + self["embeddings.patch_embedding.bias"]
        states = self._add("Add", self._add("MatMul", "input", embedding), offsets)
        for index in range(self._shape.layers):
            layer = f"encoder.layers.{index}"
            states = self._add("Add", states, self._attend(self._norm(states, f"{layer}.layer_norm1"), layer))
            states = self._add("Add", states, self._feed_forward(self._norm(states, f"{layer}.layer_norm2"), layer))
        pooled = self._pool(self._norm(states, "post_layernorm"))
        return self._graph.compile((1, self._patches, len(embedding)), pooled)

    def _attend(self, states: str, layer: str) -> str:
        weights, biases = ([self[f"{layer}.self_attn.{p}_proj.{kind}"] for p in "qkv"] for kind in ("weight", "bias"))
        # Attention only averages the values, so turning their weights turns its output at no cost.
        head = _hadamard(self._width // self._shape.heads, _TURNED_CHANNELS)
        weights[2] = (head @ weights[2].reshape(-1, len(head), self._width)).reshape(self._width, -1)
        biases[2] = _turned(biases[2], head)
        turn = _hadamard(self._width, _TURNED_CHANNELS)
        turned = self._turn(states, turn)
        projected = [self._int8(turned, _turned(w, turn), bias) for w, bias in zip(weights, biases, strict=True)]
        mixed = self._add("com.microsoft.MultiHeadAttention", *projected, num_heads=self._shape.heads)
        name = f"{layer}.self_attn.out_proj"
        return self._int8(mixed, _turned(self[f"{name}.weight"], head), self[f"{name}.bias"])

    def _feed_forward(self, states: str, layer: str) -> str:
        add, name, turn = self._add, f"{layer}.mlp", _hadamard(self._width, _TURNED_CHANNELS)
        hidden = self._int8(
            self._turn(states, turn), _turned(self[f"{name}.fc1.weight"], turn), self[f"{name}.fc1.bias"]
        )
        turn = _hadamard(len(self[f"{name}.fc1.bias"]), _TURNED_HIDDEN_CHANNELS)
        hidden = self._turn(add("com.microsoft.Gelu", hidden), turn)
        # Here a few patches are far larger than the rest, so each gets a scale of its own.
        scales = add("Add", add("ReduceMax", add("Abs", hidden), axes=[2]), np.array(1e-6, np.float32))
        product = self._int8(add("Div", hidden, scales), _turned(self[f"{name}.fc2.weight"], turn))
        return add("Add", add("Mul", product, scales), self[f"{name}.fc2.bias"])

    def _pool(self, states: str) -> str:
        """One learnt query attends to the patches. It never changes, so no patch is projected to a key or a value."""
        add, heads = self._add, self._shape.heads
        to_query, to_keys, to_values = self["head.attention.in_proj_weight"].reshape(3, heads, -1, self._width)
        query_bias, _, value_bias = self["head.attention.in_proj_bias"].reshape(3, heads, -1)
        query = to_query @ self["head.probe"].ravel() + query_bias
        to_scores = np.einsum("hv,hvd->dh", query, to_keys) / np.float32(math.sqrt(query.shape[1]))
        shares = add("Transpose", add("Softmax", add("MatMul", states, to_scores), axis=1), perm=[2, 0, 1])
        pooled = add("MatMul", add("Reshape", shares, np.array([heads, self._patches])), states)
        values = add("MatMul", add("Reshape", pooled, np.array([heads, 1, -1])), to_values.swapaxes(1, 2))
        row = add("Add", add("Reshape", values, np.array([1, -1])), value_bias.ravel())
        row = self._float32(row, "head.attention.out_proj")
        hidden = add("com.microsoft.Gelu", self._float32(self._norm(row, "head.layernorm"), "head.mlp.fc1"))
        return add("Add", row, self._float32(hidden, "head.mlp.fc2"))

    def _norm(self, states: str, name: str) -> str:
        weight, bias = self[f"{name}.weight"], self[f"{name}.bias"]
        return self._add("LayerNormalization", states, weight, bias, epsilon=float(self._shape.epsilon))

    def _turn(self, states: str, turn: np.ndarray) -> str:
        groups = self._add("Reshape", states, np.array([-1, len(turn)]))
        return self._add("Reshape", self._add("MatMul", groups, turn), np.array([1, self._patches, -1]))

    def _float32(self, row: str, name: str) -> str:
        return self._add("Gemm", row, self[f"{name}.weight"], self[f"{name}.bias"], transB=1)

    def _int8(self, states: str, weight: np.ndarray, bias: np.ndarray | None = None) -> str:
        """Overwrites `weight`."""
        steps = np.maximum(np.maximum(weight.max(axis=1), -weight.min(axis=1)), 1e-12) / _largest_weight()
        weight *= (1 / steps)[:, None]
        integers = np.rint(weight, out=weight).astype(np.int8).T
        return self._add(_INT8_PRODUCT, states, integers, steps, *(() if bias is None else ("", bias)))


def _hadamard(channels: int, most: int) -> np.ndarray:
    """The largest orthogonal Hadamard matrix of at most that size whose size divides `channels`."""
    matrix = np.ones((1, 1))
    while len(matrix) < math.gcd(channels, most):
        matrix = np.kron([[1, 1], [1, -1]], matrix) / math.sqrt(2)
    return matrix.astype(np.float32)


def _turned(values: np.ndarray, turn: np.ndarray) -> np.ndarray:
    return (values.reshape(-1, len(turn)) @ turn).reshape(values.shape)


@cache
def _largest_weight() -> int:
    """Without VNNI, x86 adds pairs of byte products in 16 bits, which 255 * 127 * 2 would overflow."""
    graph, ones = Graph(), np.ones((16, 64), np.float32)
    product = graph.add(_INT8_PRODUCT, "input", np.full((64, 16), 127, np.int8), np.ones(16, np.float32))
    return 127 if np.allclose(graph.compile(ones.shape, product)(ones), 127 * 64, rtol=0.01) else 63
