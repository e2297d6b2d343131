"""docs/commands.md, from the commands themselves. Run this module to rewrite it."""

from pathlib import Path

import typer

from pipeline._cli.main import app
from pipeline._cli.options import COMPUTE, EVERYWHERE, OUTPUTS, SEARCH, SPEECH

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
COMMANDS = typer.main.get_command(app).commands
GROUPS = {
    "Every command": EVERYWHERE,
    "Computing": COMPUTE,
    "Search options": SEARCH,
    "Outputs": OUTPUTS,
    "Speech": SPEECH,
}


def _row(parameter):
    if parameter.param_type_name == "argument":
        name = parameter.metavar
    else:
        name = f"{parameter.opts[0]} {parameter.metavar or ''}".strip()
    default = f" Default: `{parameter.default}`." if parameter.default not in (None, False) else ""
    return "| `{}` | {}{} |".format(name.replace("|", "\\|"), parameter.help, default)


def _table(parameters):
    return ["| Argument | Meaning |", "|---|---|", *map(_row, parameters), ""] if parameters else []


def render():
    """A row is explained once: with the shared flags, or else under the first command that has it."""
    lines = ["# Commands", "", "Results go to stdout, and progress and messages to stderr.", ""]
    shared = {parameter.name: parameter for parameter in COMMANDS["localize"].params}
    groups = {title: [shared[name] for name in group] for title, group in GROUPS.items()}
    for title, group in groups.items():
        lines += [f"## {title}", "", *_table(group)]
    explained = {_row(parameter) for group in groups.values() for parameter in group}
    for name, command in COMMANDS.items():
        own = [parameter for parameter in command.params if _row(parameter) not in explained]
        others, whole = {_row(each): each for each in command.params if each not in own}, []
        for title, group in groups.items():
            if others.keys() >= set(map(_row, group)):
                whole += [title.lower()] * (title != "Every command")
                others = {row: each for row, each in others.items() if row not in map(_row, group)}
        also = ", ".join([*whole, *(f"`{each.opts[0]}`" for each in others.values())])
        lines += [f"## `pipeline {name}`", "", command.help + (f" Also takes, as above: {also}." if also else ""), ""]
        lines += _table(own)
        explained |= set(map(_row, own))
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render())
