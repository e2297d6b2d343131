"""The two errors that people and programs see, and how those of the lower packages become them."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from extractors.errors import DownloadError, ExpectedError, Option, Remedy, Stage, Wording
from grounding.errors import GroundingError


class PipelineError(ExpectedError):
    """An expected failure. The message gives the cause and what to do."""


class InputError(PipelineError):
    """Wrong usage, or input that can't be used."""


class NoAnnotationsError(InputError):
    """There is nothing to train on."""


@contextmanager
def public_errors(wording: Wording) -> Iterator[None]:
    """Let expected failures out only as PipelineError or InputError, with their remedies in this wording."""
    try:
        yield
    except PipelineError as error:
        error.wording = wording
        raise
    except (ExpectedError, GroundingError, OSError) as error:
        if isinstance(error, OSError) and error.errno is None:
            raise
        public = _public(error)
        public.wording = wording
        raise public from error


def _public(error: Exception) -> PipelineError:
    if isinstance(error, ExpectedError):
        return (PipelineError if isinstance(error, DownloadError) else InputError)(error.reason, error.remedy)
    if not isinstance(error, OSError):
        return InputError(str(error))
    remedy = None
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        remedy = Remedy("Free some space ({} may help) and run it again: finished work is kept.", Stage("clean"))
    elif is_read_only(error):
        remedy = Remedy("Change its permissions, or choose a folder that you can write to ({}).", Option("workspace"))
    return PipelineError(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}.", remedy)


def is_read_only(error: OSError) -> bool:
    return error.errno in (errno.EROFS, errno.EACCES, errno.EPERM)
