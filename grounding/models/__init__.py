"""The trainable models, by name. Naming one imports nothing; asking for its class imports torch."""

from functools import cache
from inspect import isabstract
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from grounding.errors import GroundingError

if TYPE_CHECKING:
    from grounding.models.base import Model, ModelSettings, Sizes

_REGISTRY = {
    "msat": "grounding.models.msat.model:MSAT",
    "ablr": "grounding.models.ablr.model:ABLR",
    "guided": "grounding.models.guided:Guided",
    "codes": "grounding.models.codes.model:Codes",
}
MODEL_NAMES = tuple(_REGISTRY)


@cache
def plugin_models() -> dict[str, str]:
    """Where each model is that another package adds. None can take the name of one of ours."""
    from importlib.metadata import entry_points

    return {entry.name: entry.value for entry in entry_points(group="pipeline.models") if entry.name not in _REGISTRY}


def is_installed(name: str) -> bool:
    return name in _REGISTRY or name in plugin_models()


def model_class(name: str) -> "type[Model]":
    if name in _REGISTRY:
        return resolve_name(_REGISTRY[name])
    if name not in plugin_models():
        raise GroundingError(f"There is no model {name!r}. The models are {', '.join([*_REGISTRY, *plugin_models()])}.")
    from grounding.models.base import Model, ModelSettings

    try:
        found = resolve_name(plugin_models()[name])
        if not (issubclass(found, Model) and issubclass(found.Settings, ModelSettings)) or isabstract(found):
            raise TypeError("it is not a complete Model with its Settings")
    except Exception as error:  # Another package's code can raise anything.
        raise GroundingError(f"The plug-in model {name} ({plugin_models()[name]}) can't be loaded: {error}") from error
    return found


def build_model(name: str, settings: "ModelSettings", sizes: "Sizes") -> "Model":
    """A new model, under the span posterior if its settings ask for that."""
    from grounding.models.posterior.model import with_posterior

    return with_posterior(model_class(name)(settings, sizes))
