"""Encoders run by transformers itself: CLIP, and the SigLIP variants that have no faster path here."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from extractors.backbones.base import Compute
from extractors.backbones.image_text.model_folder import ModelFolder
from extractors.backbones.image_text.text_runner import BatchedTextEncoder, TextNetwork, Tokenizer
from extractors.devices import resolve_device
from extractors.errors import ExtractorError

_BATCH_SENTENCES = 64


class StockImageEncoder(nn.Module):
    def __init__(self, folder: ModelFolder) -> None:
        super().__init__()
        self.model = _load_model(folder, without="text_model")

    def forward(self, clips: Tensor) -> Tensor:
        images = clips[:, :, 0]
        if self.model.config.model_type != "siglip2":
            return self.model.get_image_features(pixel_values=images).pooler_output
        # NaFlex takes its images cut into patches.
        side = self.model.config.vision_config.patch_size
        grid = images.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 4, 5, 1)
        patches = grid.flatten(3).flatten(1, 2)
        return self.model.get_image_features(
            pixel_values=patches,
            pixel_attention_mask=torch.ones(patches.shape[:2], dtype=torch.int32, device=patches.device),
            spatial_shapes=torch.tensor(grid.shape[1:3]).expand(len(grid), 2),
        ).pooler_output


class StockTextEncoder(BatchedTextEncoder):
    def __init__(self, folder: ModelFolder, device: str) -> None:
        super().__init__(folder.sha256(), resolve_device(device))
        self._folder = folder
        with quiet_transformers(folder.path) as transformers:
            config = transformers.AutoConfig.from_pretrained(folder.path, trust_remote_code=False)
        self._tokenize = stock_tokenizer(folder, config.text_config.max_position_embeddings)

    def _load(self, compute: Compute) -> tuple[TextNetwork, int]:
        model = _load_model(self._folder, without="vision_model").to(compute.device)

        @torch.inference_mode()
        def network(tokens: np.ndarray) -> np.ndarray:
            # No mask: SigLIP was trained to see its padding, and CLIP's causal attention never reaches it.
            ids = torch.from_numpy(tokens).to(compute.device)
            return model.get_text_features(input_ids=ids).pooler_output.cpu().numpy()

        return network, _BATCH_SENTENCES


def stock_tokenizer(folder: ModelFolder, length: int) -> Tokenizer:
    if not any((folder.path / name).is_file() for name in ("tokenizer.json", "spiece.model", "vocab.json")):
        raise ExtractorError(f"{folder.path} has no tokenizer, so its model can't read a sentence.")
    with quiet_transformers(folder.path) as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder.path, local_files_only=True, trust_remote_code=False, padding_side="right"
        )
    options = {"padding": "max_length", "max_length": length, "truncation": True, "return_tensors": "np"}
    return lambda sentences: tokenizer(sentences, **options)["input_ids"]


def _load_model(folder: ModelFolder, without: str) -> Any:
    with quiet_transformers(folder.path) as transformers:
        model, report = transformers.AutoModel.from_pretrained(
            folder.path, dtype=torch.float32, local_files_only=True, trust_remote_code=False, output_loading_info=True
        )
    if report["missing_keys"]:  # transformers fills them with random numbers.
        raise ExtractorError(f"The weights in {folder.path} have no tensor {min(report['missing_keys'])!r}.")
    delattr(model, without)
    return model.eval()


@contextlib.contextmanager
def quiet_transformers(folder: Path) -> Iterator[Any]:
    """The library, silent for the length of the block, with its failures turned into a message."""
    import transformers

    logging = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise ExtractorError(f"Can't load the model in {folder}: {cause}") from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
