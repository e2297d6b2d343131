"""How Python, the command line and the page each spell the options and stages that a remedy refers to."""

import shlex

from extractors.errors import Option, Stage

_METHODS = {"import": "import_features"} | {
    name: name for name in ("extract", "train", "search", "status", "library", "calibrate", "clean", "code")
}

_CONTROLS = {
    "extract": "“Extract features”",
    "train": "“Train a model”",
    "search": "“All videos”",
    "status": "the library",
    "serve": "“Add label”",
    "videos": "“Add videos” in the library",
    "zero_shot": "“Zero-shot” in the model menu",
    "run": "a run in the model menu",
    "speech": "“Transcribe”",
    "text": "“Read on-screen text”",
    "by": "the boxes under the query",
    "all": "“All occurrences”",
    "image": "“By picture”",
    "like": "“More like this”",
    "pad": "“Handles”",
    "copy": "“Don't encode again”",
}
_SERVER_OPTIONS = ("weights", "fast", "device", "workspace", "vlm", "vlm_model", "vlm_frames")


def as_command(reference: Option | Stage) -> str:
    if isinstance(reference, Stage):
        return f"`{' '.join(['pipeline', reference.name, *map(as_command, reference.options)])}`"
    flag = f"--{reference.name.replace('_', '-')}"
    return f"{flag} {shlex.quote(reference.value)}" if isinstance(reference.value, str) else flag


def as_python(reference: Option | Stage) -> str:
    if isinstance(reference, Option):
        is_placeholder = reference.value is None or str(reference.value).isupper()
        keyword = f"{reference.name}={'…' if is_placeholder else repr(reference.value)}"
        return "Workspace(path=…)" if reference.name == "workspace" else keyword
    if reference.name not in _METHODS:
        return f"the command {as_command(reference)}"
    return f"Workspace.{_METHODS[reference.name]}({', '.join(map(as_python, reference.options))})"


def as_page(reference: Option | Stage) -> str:
    """The page's control. For what it has none, the command that does it."""
    if isinstance(reference, Stage):
        if reference.name not in _CONTROLS or any(option.name not in _CONTROLS for option in reference.options):
            return as_command(reference)
        return " and ".join(map(as_page, reference.options)) or _CONTROLS[reference.name]
    if reference.name == "run" and isinstance(reference.value, str):
        return f"“{reference.value}” in the model menu"
    if reference.name in _SERVER_OPTIONS:
        return as_command(Stage("serve", reference))
    return _CONTROLS.get(reference.name) or f"{as_command(reference)} on the command line"
