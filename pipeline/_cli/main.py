"""The `pipeline` program."""

import io
import json
import sys
from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from pipeline._cli import (
    catalogues,
    code,
    cut,
    demo,
    evaluation,
    features,
    maintenance,
    queries,
    serve,
    train,
    transcript,
)

app = typer.Typer(
    name="pipeline",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a flag that takes one value and is given twice. The parser would keep the last, in silence."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(given).items():
            if count > 1 and not (parameter.multiple or getattr(parameter, "is_flag", False)):
                ctx.fail(f"{parameter.opts[0]} takes one value, and was given {count} times.")
        return super().parse_args(ctx, args)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("moment-pipeline"))
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Give it a video and a sentence, and it finds the moment."""


for _command in (
    *(queries.localize, queries.search, code.code, transcript.transcript, cut.cut),
    *(features.extract, features.import_, features.export),
    *(train.train, evaluation.evaluate, evaluation.compare, evaluation.calibrate),
    *(serve.serve, demo.demo, catalogues.download),
    *(maintenance.status, maintenance.library, maintenance.clean),
    *(catalogues.backbones, catalogues.presets),
):
    app.command(cls=_Command)(_command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A name in any script, on any terminal.
    try:
        app(prog_name="pipeline")
    except SystemExit as ending:
        # The parser explains a wrong command line on stderr, and exits while its error is being handled.
        if "--json" in sys.argv and (explain := getattr(ending.__context__, "format_message", None)):
            print(json.dumps({"error": explain()}))
        raise
