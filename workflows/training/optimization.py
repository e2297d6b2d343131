"""One step of training: the loss over all ranks, its gradient, the update and the moving average."""

import copy
import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch

from extractors.backbones.kernels import best_precision
from extractors.devices import is_out_of_memory
from extractors.errors import Option, Remedy
from grounding.models.base import Model
from grounding.samples import Sample
from workflows.runs.checkpoints import set_weights, weights_of
from workflows.runs.training_settings import TrainingSettings
from workflows.training.ranks import Ranks
from workflows.workspace.errors import PipelineError


class DivergedError(Exception):
    """The loss or its gradient is not a number. The weights have not been touched by it."""


class Optimization:
    def __init__(self, model: Model, settings: TrainingSettings, ranks: Ranks) -> None:
        self.model = model.to(ranks.device)
        # What is validated and saved.
        self.ema_model = copy.deepcopy(self.model) if settings.average else self.model
        self._settings, self._ranks = settings, ranks
        self._parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self._averages = [parameter for parameter in self.ema_model.parameters() if parameter.requires_grad]
        groups = [
            {"params": [p for p in self._parameters if p.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [p for p in self._parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self._optimizer = torch.optim.AdamW(groups, settings.learning_rate, fused=ranks.device != "mps")
        self._device_type = torch.device(ranks.device).type
        is_auto = settings.precision == "auto"
        self._in_bf16 = _is_bf16_quicker(model, self._device_type) if is_auto else settings.precision == "bf16"
        self._pieces = 1
        if settings.compile:
            # The network's layers take tensors. It and what wraps it take samples, which don't compile.
            for part in getattr(model, "network", model).children():
                part.compile(dynamic=True)

    def step(self, samples: Sequence[Sample], counts: bool, learning_rate: float, number: int) -> dict[str, float]:
        """Learn from this rank's share of a batch. A rank without a share passes any sample, and `counts=False`."""
        if not self.model.training:
            self.model.train()
        losses = self._gradient_in_pieces(samples, counts)
        for parameter in self._parameters:
            if parameter.grad is None:  # Whether a part is used can differ between ranks, and its update must not.
                parameter.grad = torch.zeros_like(parameter)
        self._add_up_gradients()
        norm = torch.nn.utils.get_total_norm([parameter.grad for parameter in self._parameters])  # type: ignore[misc]
        if not math.isfinite(sum(losses.values()) + float(norm)):
            raise DivergedError
        if self._settings.clip_norm:
            torch.nn.utils.clip_grads_with_norm_(self._parameters, self._settings.clip_norm, norm)
        if self._settings.clip_value:
            torch.nn.utils.clip_grad_value_(self._parameters, self._settings.clip_value)
        for group in self._optimizer.param_groups:
            group["lr"] = learning_rate
        self._optimizer.step()
        if self.ema_model is not self.model:
            self._update_average(number)
        return {"loss": sum(losses.values()), **losses}

    def state(self) -> dict[str, np.ndarray]:
        state = {f"model/{name}": array for name, array in weights_of(self.model).items()}
        if self.ema_model is not self.model:
            state |= {f"kept/{name}": array for name, array in weights_of(self.ema_model).items()}
        for index, moments in self._optimizer.state_dict()["state"].items():
            state |= {f"optimizer/{index}/{name}": tensor.cpu().numpy() for name, tensor in moments.items()}
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        set_weights(self.model, section(state, "model"))
        if self.ema_model is not self.model:
            set_weights(self.ema_model, section(state, "kept"))
        moments: dict[int, dict[str, torch.Tensor]] = {}
        for key, array in section(state, "optimizer").items():
            index, _, name = key.partition("/")
            moments.setdefault(int(index), {})[name] = torch.tensor(array)
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})

    def _gradient_in_pieces(self, samples: Sequence[Sample], counts: bool) -> dict[str, float]:
        """Out of device memory, the batch is halved, and its halves' gradients are added."""
        while True:
            size = math.ceil(len(samples) / self._pieces)
            try:
                return self._gradient([samples[first : first + size] for first in range(0, len(samples), size)], counts)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                # Ranks exchange their counts once for each piece, so one of them can't halve alone.
                if size == 1 or self._ranks.count > 1:
                    options = Option("set"), Option("device", "cpu")
                    remedy = Remedy("Lower batch_size or clips with {}, or use {}.", *options)
                    raise PipelineError(f"{self._ranks.device} ran out of memory.", remedy) from error
                self._pieces *= 2

    def _gradient(self, pieces: list[Sequence[Sample]], counts: bool) -> dict[str, float]:
        """The gradient of the whole batch's loss, in which each term's total is divided by its count over all pieces.

        That count is known only after the last piece, so each piece estimates it from its own. Where a term leaves
        samples out, as regression does those without a moment, the estimates are off and the pieces run again.
        """
        self._optimizer.zero_grad()
        batch_size, sums, estimates = sum(map(len, pieces)), [], []
        for piece in pieces:
            names, totals, piece_sums = self._terms(piece, counts)
            sums.append(piece_sums)
            estimates.append(piece_sums[1] * (batch_size / len(piece)))
            _backward(totals, estimates[-1])
        batch_totals, batch_counts = torch.stack(sums).sum(dim=0)
        if len(pieces) > 1 and not torch.allclose(torch.stack(estimates), batch_counts):
            self._optimizer.zero_grad()
            for piece in pieces:
                _backward(self._terms(piece, counts)[1], batch_counts)
        return dict(zip(names, _means(batch_totals, batch_counts).tolist(), strict=True))

    def _terms(self, samples: Sequence[Sample], counts: bool) -> tuple[list[str], torch.Tensor, torch.Tensor]:
        """The loss terms' names, this rank's weighted totals, and the (2, terms) totals and counts of all ranks."""
        with torch.autocast(self._device_type, torch.bfloat16, enabled=self._in_bf16):
            terms = self.model.losses(samples)
        totals = torch.stack([term.total.float() * term.weight for term in terms.values()]) * counts
        own_counts = torch.stack([torch.as_tensor(term.count).to(totals) for term in terms.values()]) * counts
        return list(terms), totals, self._ranks.add_up(torch.stack([totals, own_counts]).detach())

    def _add_up_gradients(self) -> None:
        if self._ranks.count > 1:
            gradients = [parameter.grad for parameter in self._parameters if parameter.grad is not None]
            flat = self._ranks.add_up(torch.cat([gradient.reshape(-1) for gradient in gradients]))
            for gradient, summed in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
                gradient.copy_(summed.view_as(gradient))

    @torch.no_grad()
    def _update_average(self, number: int) -> None:
        # A short memory at first, so that the random start is soon forgotten.
        decay = min(self._settings.average, (1 + number) / (10 + number))
        torch._foreach_lerp_(self._averages, self._parameters, 1 - decay)  # type: ignore[arg-type]


def _is_bf16_quicker(model: Model, device_type: str) -> bool:
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and model.settings.suits_bf16_on_cpu and best_precision() == "bfloat16"


def _means(totals: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    return totals / torch.where(counts > 0, counts, 1.0)


def _backward(totals: torch.Tensor, counts: torch.Tensor) -> None:
    if (loss := _means(totals, counts).sum()).requires_grad:
        loss.backward()


def section(state: Mapping[str, np.ndarray], name: str) -> dict[str, np.ndarray]:
    return {key.removeprefix(f"{name}/"): array for key, array in state.items() if key.startswith(f"{name}/")}
