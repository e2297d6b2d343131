"""The zero-shot rule's constants as a part of a model's `state_dict`."""

import numpy as np
import torch
from torch import Tensor, nn

from grounding.zero_shot.constants import DEFAULT, Constants


class StoresConstants(nn.Module):
    """A correction to the zero-shot rule holds only for the constants that it was learnt with."""

    constants = DEFAULT

    def get_extra_state(self) -> Tensor:
        return torch.from_numpy(np.frombuffer(self.constants.to_json().encode(), np.uint8).copy())

    def set_extra_state(self, state: Tensor) -> None:
        self.constants = Constants.from_json(state.cpu().numpy().tobytes())
