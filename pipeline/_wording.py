"""How Python and the command line each spell the options and stages that a remedy refers to."""

import shlex

from extractors.errors import Option, Stage

_METHODS = {"import": "import_features"} | {name: name for name in ("extract", "train", "search", "status", "library")}


def as_command(reference: Option | Stage) -> str:
    if isinstance(reference, Stage):
        return f"`{' '.join(['pipeline', reference.name, *map(as_command, reference.options)])}`"
    flag = f"--{reference.name.replace('_', '-')}"
    return f"{flag} {shlex.quote(reference.value)}" if isinstance(reference.value, str) else flag


def as_python(reference: Option | Stage) -> str:
    if isinstance(reference, Option):
        is_placeholder = reference.value is None or str(reference.value).isupper()
        return f"{reference.name}={'…' if is_placeholder else repr(reference.value)}"
    if reference.name not in _METHODS:
        return f"the command {as_command(reference)}"
    return f"Workspace.{_METHODS[reference.name]}({', '.join(map(as_python, reference.options))})"
