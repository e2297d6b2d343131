"""A run's settings: a preset, changed by files and by single keys."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from extractors.errors import Remedy, Stage
from grounding.models import MODEL_NAMES, model_class, plugin_models
from workflows.runs.migration import REMOVED_SETTINGS
from workflows.runs.training_settings import TrainingSettings
from workflows.workspace.errors import InputError

if TYPE_CHECKING:
    from grounding.models.base import ModelSettings

_PRESETS = Path(str(files("workflows.runs") / "presets"))
_ABOUT_THE_PRESET = ("model", "description", "fit_to_data")


@dataclass(frozen=True)
class Settings:
    model_name: str
    model: "ModelSettings"
    training: TrainingSettings

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Settings":
        """From flat keys, among them `model`."""
        model_settings = model_class(str(values["model"])).Settings
        known = [*model_settings.model_fields, *TrainingSettings.model_fields]
        for key in values.keys() - {*known, *_ABOUT_THE_PRESET}:
            if key in REMOVED_SETTINGS:
                raise InputError(f"The setting {key} was removed, since it gave no measured gain. Leave it out.")
            raise InputError(
                f"{values['model']} has no setting {key!r}. The nearest is {_nearest(key, known)!r}.",
                Remedy("Given a preset's name, {} lists them all.", Stage("presets")),
            )
        try:
            return cls(
                values["model"],
                model_settings(**{key: values[key] for key in values.keys() & model_settings.model_fields.keys()}),
                TrainingSettings(**{key: values[key] for key in values.keys() & TrainingSettings.model_fields.keys()}),
            )
        except ValidationError as error:
            raise InputError("\n".join(map(_explain, error.errors()))) from error

    def flat(self) -> dict[str, Any]:
        return {"model": self.model_name, **self.model.model_dump(mode="json"), **self.training.model_dump(mode="json")}


def preset_names() -> list[str]:
    own = [path.stem for path in _PRESETS.glob("*.toml")]
    return sorted({*own, *plugin_models(), *_plugin_presets()})


def _plugin_presets() -> dict[str, Path]:
    """MODEL.toml and MODEL-*.toml in the `presets` folder of a plug-in model's package, found without importing it."""
    presets: dict[str, Path] = {}
    for model, place in plugin_models().items():
        package = find_spec(place.partition(":")[0].partition(".")[0] or model)
        for folder in (package and package.submodule_search_locations) or ():
            paths = Path(folder, "presets").glob("*.toml")
            presets |= {path.stem: path for path in paths if f"{path.stem}-".startswith(f"{model}-")}
    return presets


def read_preset(name_or_path: str, folder: Path = Path(), extended_by: Sequence[Path] = ()) -> dict[str, Any]:
    """The keys of a built-in preset or a TOML file, over those of whatever it `extends`."""
    built_in = {path.stem: path for path in _PRESETS.glob("*.toml")}
    path = built_in.get(name_or_path) or _plugin_presets().get(name_or_path) or folder / name_or_path
    if not path.is_file() and name_or_path in plugin_models():
        return {"model": name_or_path, "description": "A plug-in model, with its settings' defaults."}
    if not path.is_file():
        raise InputError(
            f"There is no preset or file {name_or_path!r}. The nearest is {_nearest(name_or_path, preset_names())!r}.",
            Remedy("{} lists them all.", Stage("presets")),
        )
    if path.resolve() in extended_by:
        raise InputError(f"{path} extends itself.")
    try:
        # Notepad puts a byte order mark before UTF-8.
        table = _parse_toml(path.read_text(encoding="utf-8-sig"), str(path))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    parents = table.pop("extends", [])
    values: dict[str, Any] = {}
    for parent in parents if isinstance(parents, list) else [parents]:
        values |= read_preset(str(parent), path.parent, [*extended_by, path.resolve()])
    return values | table


def parse_changes(assignments: Iterable[str]) -> dict[str, Any]:
    """Each is KEY=VALUE, or a TOML file of them. Pydantic turns text into the setting's type."""
    changes: dict[str, Any] = {}
    for assignment in assignments:
        key, is_assignment, value = assignment.partition("=")
        if is_assignment:
            key = key.strip().replace("-", "_")
            try:
                changes[key] = _parse_toml(f"value = {value}", f"The value of {key}")["value"]
            except ValueError:
                changes[key] = value.strip()
        elif Path(assignment).is_file():
            changes |= read_preset(assignment)
        else:
            raise InputError(f"A change of settings is KEY=VALUE or a TOML file, and {assignment!r} is neither.")
    return changes


def describe_preset(name_or_path: str) -> dict[str, tuple[Any, str | None]]:
    """Each setting's value and meaning. A file that names no model has only its own: training chooses the others."""
    values = read_preset(name_or_path)
    likeliest = max(MODEL_NAMES, key=lambda name: len(values.keys() & model_class(name).Settings.model_fields.keys()))
    settings = Settings.of({"model": likeliest} | values)
    fields = type(settings.model).model_fields | type(settings.training).model_fields
    return {
        key: (value, fields[key].description if key in fields else None)
        for key, value in settings.flat().items()
        if "model" in values or key in values
    }


def _parse_toml(text: str, source: str) -> dict[str, Any]:
    """Flat keys, each with a plain value or a list of them."""
    advice = "Write each setting as `key = value`, with no [section] above it."
    try:
        table = tomllib.loads(text)
    except RecursionError as error:
        raise InputError(f"{source} is nested too deeply. {advice}") from error
    for key, value in table.items():
        if any(isinstance(item, dict | list) for item in (value if isinstance(value, list) else [value])):
            raise InputError(f"{source} is nested too deeply, under {key!r}. {advice}")
    return table


def _nearest(name: str, known: Sequence[str]) -> str:
    """By initials, as "lr" is for "learning_rate", or else by spelling."""
    abbreviated = [full for full in known if "_" in full and name == "".join(word[0] for word in full.split("_"))]
    return (abbreviated or difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.0))[0]


def _explain(error: Any) -> str:
    message = error["msg"].removeprefix("Value error, ")
    return f"The setting {error['loc'][0]} can't be {error['input']!r}: {message}" if error["loc"] else message
