"""Expected failures. Each says its cause, and carries what to do about it as data.

A remedy only refers to options and stages, since the command line, Python and the page each have their own words.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Option:
    """A choice of the user's, by its keyword. A value in capitals stands for one that they have to fill in."""

    name: str
    value: str | bool | None = None


class Stage:
    """Something that the user can run, by its command's name."""

    def __init__(self, name: str, *options: Option) -> None:
        self.name, self.options = name, options


Wording = Callable[[Option | Stage], str]


def by_name(reference: Option | Stage) -> str:
    return f"`{reference.name}`"


class Remedy:
    """Advice, with a {} for each option or stage. Users' own text goes into an option's value, never into `text`."""

    def __init__(self, text: str, *references: Option | Stage) -> None:
        self.text, self.references = text, references


def worded(message: str, remedy: Remedy | None, wording: Wording) -> str:
    return f"{message} {remedy.text.format(*map(wording, remedy.references))}" if remedy else message


class ExpectedError(Exception):
    def __init__(self, reason: str = "", remedy: Remedy | None = None) -> None:
        super().__init__(reason)
        self.reason, self.remedy = reason, remedy
        # Whichever interface lets the error out sets its own.
        self.wording: Wording = by_name

    def __str__(self) -> str:
        return worded(self.reason, self.remedy, self.wording)


class ExtractorError(ExpectedError):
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
        super().__init__(f"{path} has format version {stored}, and this release reads up to {known}. Upgrade pipeline.")
        self.args = path, stored, known  # What unpickling passes to the constructor.
