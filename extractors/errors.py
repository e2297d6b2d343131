"""Expected failures. A message gives the cause, the file and what to do, in one or two lines."""

from pathlib import Path


class ExtractorError(Exception):
    """Unusable input: a weights file, a word-vector file, a device or a backbone's name."""


class VideoError(ExtractorError):
    """One video can't be read. The others in a run go on."""


class DownloadError(ExtractorError):
    """A file could not be fetched, or arrived damaged."""


class DamagedFileError(ExtractorError):
    """A stored file fails its own checks. Whoever can make it again does so."""


class NewerFormatError(ExtractorError):
    """A later release wrote this file. It is left untouched."""

    def __init__(self, path: Path, stored: int, known: int) -> None:
        super().__init__(path, stored, known)

    def __str__(self) -> str:
        return "{} has format version {}, and this release reads up to {}. Upgrade pipeline.".format(*self.args)
