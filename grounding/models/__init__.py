"""The trainable models, by name. Naming one imports nothing; asking for its class imports torch."""

from importlib import import_module
from typing import TYPE_CHECKING

from grounding.errors import GroundingError

if TYPE_CHECKING:
    from grounding.models.base import Model

_REGISTRY = {
    "msat": "grounding.models.msat.model:MSAT",
    "ablr": "grounding.models.ablr.model:ABLR",
    "guided": "grounding.models.guided:Guided",
}
MODEL_NAMES = tuple(_REGISTRY)


def model_class(name: str) -> "type[Model]":
    if name not in _REGISTRY:
        raise GroundingError(f"There is no model {name!r}. The models are {', '.join(MODEL_NAMES)}.")
    module, attribute = _REGISTRY[name].split(":")
    return getattr(import_module(module), attribute)
