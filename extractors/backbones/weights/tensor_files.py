"""safetensors files as numpy arrays that take memory only while they are in use.

The safetensors library maps a whole file and keeps every page that was touched. One sentence touches each matrix once,
so mapping them one at a time answers in a small part of the memory.
"""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from extractors.errors import ExtractorError

_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


class TensorFiles:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._entries = {}
        for path in paths:
            try:
                with path.open("rb") as file:
                    header_bytes = int.from_bytes(file.read(8), "little")
                    header = json.loads(file.read(min(header_bytes, path.stat().st_size)))
                header.pop("__metadata__", None)
                for name, entry in header.items():
                    start, end = (8 + header_bytes + offset for offset in entry["data_offsets"])
                    if end > path.stat().st_size:
                        raise ValueError("it is cut short")
                    self._entries[name] = (path, entry["dtype"], start, tuple(entry["shape"]))
            except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
                raise ExtractorError(f"{path} is damaged, or is not a safetensors file. Download it again.") from error
            self._folder = path.parent

    def read(self, name: str, rows: np.ndarray | None = None) -> np.ndarray:
        """The float32 tensor `name`, or only some of its rows."""
        if name not in self._entries or self._entries[name][1] not in _STORED_AS:
            raise ExtractorError(f"The weights in {self._folder} have no floating-point tensor {name!r}.")
        path, stored_as, start, shape = self._entries[name]
        # Copy-on-write, since torch takes only arrays that it may write to.
        array = np.asarray(np.memmap(path, _STORED_AS[stored_as], "c", start, shape))
        array = array if rows is None else array[rows]
        if stored_as == "BF16":
            return (array.astype(np.uint32) << 16).view(np.float32)
        return array.astype(np.float32, copy=False)
