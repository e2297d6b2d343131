"""The two errors that people and programs see, and how those of the lower packages become them."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from extractors.errors import DownloadError, ExtractorError
from grounding.errors import GroundingError


class PipelineError(Exception):
    """An expected failure. The message gives the cause and what to do."""


class InputError(PipelineError):
    """Wrong usage, or input that can't be used."""


@contextmanager
def public_errors() -> Iterator[None]:
    """Let expected failures out only as PipelineError or InputError. Also works as a decorator."""
    try:
        yield
    except DownloadError as error:
        raise PipelineError(str(error)) from error
    except (ExtractorError, GroundingError) as error:
        raise InputError(str(error)) from error
    except OSError as error:
        if error.errno is None:
            raise
        raise PipelineError(_explain(error)) from error


def _explain(error: OSError) -> str:
    cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{cause} Free some space (`pipeline clean` may help) and run it again: finished work is kept."
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return f"{cause} Change its permissions, or choose a folder that you can write to (--workspace)."
    return cause
