"""SigLIP's two encoders in torch, straight from their tensors, so that each layer can use the best kernel at hand."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from extractors.backbones.base import Backbone, Compute
from extractors.backbones.image_text.model_folder import EncoderShape, ModelFolder
from extractors.backbones.image_text.text_runner import TextNetwork
from extractors.backbones.kernels import Linear, Precision, best_precision, make_linear
from extractors.backbones.runners import BatchedBackbone, CpuBackbone
from extractors.backbones.weights.tensor_files import TensorFiles
from extractors.recipe import Recipe

_CPU_BATCH_SENTENCES = 8
_GPU_BATCH_SENTENCES = 256


def load_image_encoder(recipe: Recipe, folder: ModelFolder, compute: Compute) -> Backbone:
    device = compute.device
    tensors, shape = TensorFiles(folder.weights), folder.encoder_shape("vision")
    patches = len(tensors.read("vision_model.embeddings.position_embedding.weight"))
    precision = _precision(compute)
    encoder = _ImageEncoder(_Weights(tensors, "vision_model", shape, device, precision, patches))
    if device != "cpu":
        return BatchedBackbone(recipe, encoder, device, compute.threads, compute.full_precision)
    return CpuBackbone(recipe, encoder, precision, "torch", compute.threads)


def text_encoder(
    tensors: TensorFiles, shape: EncoderShape, embed: Callable[[np.ndarray], np.ndarray], compute: Compute
) -> tuple[TextNetwork, int]:
    """The network and its batch size. `embed` looks the token ids up, so the vocabulary's table stays on disk."""
    device = compute.device
    size = _CPU_BATCH_SENTENCES if device == "cpu" else _GPU_BATCH_SENTENCES
    length = len(tensors.read("text_model.embeddings.position_embedding.weight"))
    weights = _Weights(tensors, "text_model", shape, device, _precision(compute), size * length)
    *layers, last = (_Layer(weights, index) for index in range(shape.layers))
    norm, head = weights.norm("final_layer_norm"), replace(weights, precision="float32").linear("head")

    @torch.inference_mode()
    def encode_batch(tokens: np.ndarray) -> np.ndarray:
        states = torch.from_numpy(embed(tokens)).to(device)
        for layer in layers:
            states = layer(states)
        return head(norm(last(states, slice(-1, None))[:, 0])).cpu().numpy()

    return encode_batch, size


def _precision(compute: Compute) -> Precision:
    """That of the weights. On CUDA, the runner casts them as it goes."""
    return best_precision() if compute.device == "cpu" and not compute.full_precision else "float32"


@dataclass(frozen=True)
class _Weights:
    """Makes a encoder's parts from its tensors."""

    tensors: TensorFiles
    encoder: str
    shape: EncoderShape
    device: str
    precision: Precision
    rows: int

    def __getitem__(self, name: str) -> Tensor:
        return torch.from_numpy(self.tensors.read(f"{self.encoder}.{name}")).to(self.device)

    def linear(self, *names: str, gelu: bool = False) -> Linear:
        """One layer that gives the outputs of all the named ones, side by side."""
        weight = torch.cat([self[f"{name}.weight"].flatten(1) for name in names])
        bias = torch.cat([self[f"{name}.bias"] for name in names])
        return make_linear(weight, bias, self.precision, self.rows, gelu)

    def norm(self, name: str) -> Linear:
        weight, bias = self[f"{name}.weight"].clone(), self[f"{name}.bias"].clone()
        return lambda x: functional.layer_norm(x, weight.shape, weight, bias, self.shape.epsilon)

    def feed_forward(self, norm_name: str, name: str) -> Linear:
        norm, widen, narrow = self.norm(norm_name), self.linear(f"{name}.fc1", gelu=True), self.linear(f"{name}.fc2")
        return lambda x: x + narrow(widen(norm(x)))


class _Layer:
    def __init__(self, weights: _Weights, index: int) -> None:
        name = f"encoder.layers.{index}"
        self._heads = weights.shape.heads
        self._norm = weights.norm(f"{name}.layer_norm1")
        self._project = weights.linear(*(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        self._mix_heads = weights.linear(f"{name}.self_attn.out_proj")
        self._feed_forward = weights.feed_forward(f"{name}.layer_norm2", f"{name}.mlp")

    def __call__(self, states: Tensor, positions: slice = slice(None)) -> Tensor:
        """The next states (B, N, D), at the `positions` that are wanted."""
        queries, keys, values = (
            self._project(self._norm(states)).unflatten(2, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        )
        mixed = _attend(queries[:, :, positions], keys, values)
        return self._feed_forward(states[:, positions] + self._mix_heads(mixed.transpose(1, 2).flatten(2)))


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    if queries.dtype == torch.bfloat16:
        # On a CPU, torch's fused attention takes twice as long in bfloat16 as these two products.
        return ((queries * queries.shape[-1] ** -0.5) @ keys.mT.contiguous()).softmax(dim=-1) @ values
    return functional.scaled_dot_product_attention(queries, keys, values)


class _ImageEncoder:
    def __init__(self, weights: _Weights) -> None:
        exact = replace(weights, precision="float32")
        self._patch_side = weights["embeddings.patch_embedding.weight"].shape[-1]
        self._embed = exact.linear("embeddings.patch_embedding")
        self._positions = weights["embeddings.position_embedding.weight"].clone()
        self._layers = [_Layer(weights, index) for index in range(weights.shape.layers)]
        self._norm = weights.norm("post_layernorm")
        self._pool = _AttentionPool(replace(exact, rows=1))

    def __call__(self, clips: Tensor) -> Tensor:
        side = self._patch_side
        patches = clips[:, :, 0].unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 1, 4, 5)
        states = self._embed(patches.flatten(3).flatten(1, 2)) + self._positions
        for layer in self._layers:
            states = layer(states)
        return self._pool(self._norm(states))


class _AttentionPool:
    """One learnt query attends to the patches. It never changes, so no patch needs projecting to a key or a value."""

    def __init__(self, weights: _Weights) -> None:
        heads = weights.shape.heads
        to_query, to_keys, to_values = weights["head.attention.in_proj_weight"].chunk(3)
        query_bias, _, value_bias = weights["head.attention.in_proj_bias"].chunk(3)
        query = (to_query @ weights["head.probe"].flatten() + query_bias).view(heads, 1, -1)
        self._to_scores = (query @ to_keys.unflatten(0, (heads, -1)))[:, 0] / query.shape[-1] ** 0.5
        self._to_values, self._value_bias = to_values.unflatten(0, (heads, -1)).clone(), value_bias.clone()
        self._mix_heads = weights.linear("head.attention.out_proj")
        self._feed_forward = weights.feed_forward("head.layernorm", "head.mlp")

    def __call__(self, states: Tensor) -> Tensor:
        pooled = (self._to_scores @ states.mT).softmax(dim=2) @ states
        values = torch.einsum("bhd,hvd->bhv", pooled, self._to_values).flatten(1) + self._value_bias
        return self._feed_forward(self._mix_heads(values))
