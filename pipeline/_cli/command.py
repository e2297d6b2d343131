"""Makes a command of a function: adds the flags that commands share, and opens the workspace and the terminal."""

import inspect
import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import typer

from pipeline._cli.options import EVERYWHERE, Flags
from pipeline._cli.terminal import Terminal
from pipeline._wording import as_command
from workflows.workspace.errors import InputError, PipelineError, public_errors


def as_typer_command(function: Callable[..., None]) -> Callable[..., None]:
    """A parameter whose default is `Flags` stands for those flags, and gets their values as a dictionary.

    The parameter `terminal` gets the terminal, and `opened` the workspace, which is opened with its flags' values.
    """
    declared = inspect.signature(function).parameters
    groups = {name: own.default for name, own in declared.items() if isinstance(own.default, Flags)}
    flags = {name: own for name, own in declared.items() if name not in (*groups, "opened", "terminal")}
    for group in (*reversed(groups.values()), EVERYWHERE):
        flags |= {name: flag for name, flag in group.items() if name not in flags}

    def run(**given: Any) -> None:
        terminal = Terminal(given["json"])
        values = given | {name: {flag: given[flag] for flag in group} for name, group in groups.items()}
        with _running(terminal, given["debug"]):
            # These imports are slow, and `--help` needs neither.
            from extractors.storage.downloads import downloads_as_tasks
            from pipeline._workspace import Workspace

            opened = Workspace(given["workspace"], progress=terminal, **values.get("opened", {}))
            values |= {"opened": opened, "terminal": terminal}
            with downloads_as_tasks(terminal.task):
                function(**{name: values[name] for name in declared})

    run.__doc__ = function.__doc__
    run.__dict__["__signature__"] = inspect.Signature([own.replace(kind=own.KEYWORD_ONLY) for own in flags.values()])
    return run


@contextmanager
def _running(terminal: Terminal, debug: bool) -> Iterator[None]:
    """Turns errors into a message and an exit status."""
    # A scheduler's polite stop tidies up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with public_errors(as_command):
            yield
    except KeyboardInterrupt:
        _fail(terminal, logging.INFO, "Stopped. Finished work is kept, and the same command goes on from there.", 130)
    except (typer.Exit, typer.BadParameter):
        raise
    except Exception as error:
        if debug:
            raise
        if isinstance(error, PipelineError):
            _fail(terminal, logging.ERROR, str(error), 2 if isinstance(error, InputError) else 1)
        _fail(
            terminal, logging.ERROR, f"unexpected {type(error).__name__}: {error}\n--debug shows where it happened.", 1
        )


def _fail(terminal: Terminal, level: int, message: str, status: int) -> NoReturn:
    terminal.log(level, message, None)
    terminal.finish({"error": message})
    raise typer.Exit(status)
