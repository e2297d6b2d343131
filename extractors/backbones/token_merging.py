"""Token merging (Bolya et al. 2023): patches that look alike to a layer go through the later layers as one."""

import torch
from torch import Tensor
from torch.nn import functional


def merge_tokens(states: Tensor, sizes: Tensor, looks: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """One image's `states` (N, D), less `count` tokens, and how many patches each of the rest now stands for.

    Every other token names the most alike of the remaining ones, by `looks`; the closest pairs are averaged.
    """
    looks = functional.normalize(looks, dim=1)
    likeness, partner = (looks[::2] @ looks[1::2].T).max(dim=1)
    order = likeness.argsort(descending=True, stable=True)
    merged, alone = order[:count], order[count:]

    def add_up(values: Tensor) -> Tensor:
        return torch.cat([values[::2][alone], values[1::2].index_add(0, partner[merged], values[::2][merged])])

    merged_sizes = add_up(sizes)
    return add_up(states * sizes[:, None]).div_(merged_sizes[:, None]), merged_sizes
