"""A file's bytes as text or JSON, however an editor or a spreadsheet saved them."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from grounding.annotations.annotation import TOO_DEEP, Problems
from grounding.errors import GroundingError

MOST_BYTES = 256 * 2**20


@dataclass(frozen=True)
class InputFile:
    path: Path
    # None for a workbook.
    text: str | None
    # For the user: the encoding, if it had to be guessed.
    notes: tuple[str, ...] = ()

    @classmethod
    def load(cls, path: Path) -> "InputFile":
        if path.is_dir() or not path.exists():
            raise GroundingError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1) if path.stat().st_size <= MOST_BYTES else None
        if content is None or len(content) > MOST_BYTES:
            raise GroundingError(f"{path} is larger than the limit of {MOST_BYTES // 2**20} MiB. Split it.")
        if content.startswith(b"PK\x03\x04"):
            return cls(path, None)
        if content.startswith(b"\xd0\xcf\x11\xe0"):
            raise GroundingError(f"{path} is an old or password-protected Excel file. Save it as .xlsx or CSV.")
        text, encoding = _decode(path, content)
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise GroundingError(f"{path}, line {line}: a NUL byte, so this is not a text file, or it is damaged.")
        is_certain = content.isascii() or encoding.startswith("utf")
        note = f"{path} is not UTF-8, and was read as {encoding}. If letters look wrong, save it as UTF-8."
        text = re.sub(r"\r\n?", "\n", text.replace("\ufeff", "").removesuffix("\x1a"))
        # The fences that come along with text copied from a chat or a README.
        text = re.sub(r"\A\s*?^```\w*$|^```\s*\Z", lambda fence: "\n" * fence[0].count("\n"), text, flags=re.MULTILINE)
        return cls(path, text, () if is_certain else (note,))

    @cached_property
    def values(self) -> list[tuple[str, Any]]:
        """The JSON values with their places: a file's lines, an array's items, or its one object. Empty if not JSON."""
        if self.text is None or not re.match(r"(?:\s*(?:#|//).*\n)*\s*(?:\{|\[\s*[\[\]{])", self.text):
            return []
        lines = [(f"line {number}", line) for number, line in enumerate(self.text.split("\n"), 1)]
        lines = [(place, line) for place, line in lines if line.strip() and not re.match(r"\s*(#|//)", line)]
        if len(lines) > 1 and all(re.fullmatch(r"\s*\{.*\}\s*,?\s*", line) for _, line in lines[:1]):
            problems, values = Problems(self.path), []
            for place, line in lines:
                with problems.at(place):
                    values.append((place, parse_json(line.strip().removesuffix(","))))
            problems.raise_any()
            return values
        try:
            whole = parse_json(self.text)
        except GroundingError as error:
            raise GroundingError(f"{self.path}: {error}") from error
        if isinstance(whole, list):
            return [(f"item {number}", item) for number, item in enumerate(whole, 1)]
        return [(lines[0][0], whole)]

    @property
    def first_object(self) -> dict[str, Any]:
        """With plain keys. Empty if the file doesn't begin with one."""
        return next((with_plain_keys(value) for _, value in self.values[:1] if isinstance(value, dict)), {})


def with_plain_keys(value: object) -> dict[str, Any]:
    """A JSON object with its keys in lower case."""
    if not isinstance(value, dict):
        raise GroundingError(f"expected an object with named fields, not {str(value)[:40]!r}")
    return {key.strip().lower(): item for key, item in value.items()}


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text else ""
        raise GroundingError(f"not valid JSON at {line}column {error.colno} ({error.msg})") from error
    except RecursionError as error:
        raise GroundingError(TOO_DEEP) from error
    except ValueError as error:
        raise GroundingError(f"not usable JSON ({error})") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise GroundingError(f"the key {repeated!r} stands twice in one object; merge the two")
    return found


def _decode(path: Path, content: bytes) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    import chardet

    # HZ and UTF-7 are made of ASCII characters, so plain text could be taken for them.
    found = chardet.detect(
        content, max_bytes=MOST_BYTES, prefer_superset=True, compat_names=False, exclude_encodings=["hz", "utf-7"]
    )
    encoding = found["encoding"] or "utf-8"
    try:
        return content.decode(encoding), encoding
    except UnicodeDecodeError as error:
        raise GroundingError(f"{path} is not text in a known encoding, or it is damaged. Save it as UTF-8.") from error
