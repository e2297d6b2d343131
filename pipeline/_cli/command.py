"""Makes a command of a function: adds the flags that commands share, and opens the workspace and the terminal."""

import inspect
import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import typer

from pipeline._cli.options import EVERYWHERE, Flag
from pipeline._cli.terminal import Terminal
from pipeline._wording import as_command
from workflows.workspace.errors import InputError, PipelineError, public_errors


def command(**flags: Flag) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The function is called with the terminal, the workspace, and the values of these flags as keywords."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        def run(**given: Any) -> None:
            terminal = Terminal(given["json"])
            with _running(terminal, given["debug"]):
                # These imports are slow, and `--help` needs neither.
                from extractors.storage.downloads import downloads_as_tasks
                from pipeline._workspace import Workspace

                opened = Workspace(given["workspace"], progress=terminal)
                with downloads_as_tasks(terminal.task):
                    function(terminal, opened, **{name: given[name] for name in flags})

        every = flags | {name: flag for name, flag in EVERYWHERE.items() if name not in flags}
        run.__name__, run.__doc__ = function.__name__.strip("_"), function.__doc__
        run.__dict__["__signature__"] = inspect.Signature([flag(name) for name, flag in every.items()])
        return run

    return decorate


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
