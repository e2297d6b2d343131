"""docs/commands.md, from the commands themselves. Run this module to rewrite it."""

from pathlib import Path

import typer

from pipeline._cli.main import app

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
COMMANDS = typer.main.get_command(app).commands
EVERYWHERE = ("workspace", "json", "debug")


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
    lines = ["# Commands", "", "Generated from the code. Results go to stdout, and progress and messages to stderr."]
    lines += ["[formats.md](formats.md#--json) has the JSON keys and exit statuses. Every command takes:", ""]
    lines += _table(COMMANDS["status"].params)
    for name, command in COMMANDS.items():
        lines += [f"## `pipeline {name}`", "", command.help, ""]
        lines += _table([parameter for parameter in command.params if parameter.name not in EVERYWHERE])
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render())
