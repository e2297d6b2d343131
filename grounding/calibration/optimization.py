"""Penalised maximum likelihood."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor


def minimize(loss: Callable[[Tensor], Tensor], start: np.ndarray, penalty: float) -> np.ndarray:
    """The weights with the least loss plus `penalty` times their squared distance from `start`."""
    change = torch.zeros(start.shape, requires_grad=True)
    optimizer = torch.optim.LBFGS([change], max_iter=60, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimizer.zero_grad()
        total = loss(tensor(start) + change) + penalty * change.square().sum()
        total.backward()
        return total

    optimizer.step(step)
    return (start + change.detach().numpy()).round(3)


def tensor(values: object) -> Tensor:
    return torch.from_numpy(np.asarray(values, dtype=np.float32))
