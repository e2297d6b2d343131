"""An index on disk: the arrays of many videos, joined into a few large files (shards) and mapped into memory."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from extractors.errors import DamagedFileError
from extractors.storage.hdf5 import opened, read_arrays, write_arrays
from workflows.workspace.claims import locked
from workflows.workspace.context import Context
from workflows.workspace.folder import fingerprint, stamp

FORMAT_VERSION = 2

_BYTES_PER_SHARD = 2**26
# Adding a video at a time would leave a file for each, so beyond this many the small ones are joined.
_MOST_SMALL_SHARDS = 8
# Mapping a file afresh for each query costs about as much as reading it, so this much stays mapped.
_MOST_MAPPED_BYTES = 2**31

Arrays = Mapping[str, np.ndarray]


class Shard:
    """For each name, its entries' arrays end to end, and in "NAME_edges" where each one begins."""

    def __init__(self, path: Path, unsaved: Arrays | None = None) -> None:
        self.path, self._arrays, self.stays_mapped = path, dict(unsaved or {}), False
        if unsaved is None:
            with opened(path, FORMAT_VERSION) as file:
                self._layout = {name: (own.dtype, own.id.get_offset(), own.shape) for name, own in file.items()}
        self.size_bytes = 0 if unsaved else path.stat().st_size
        self.keys: list[str] = self["keys"].astype(str).tolist()

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self._arrays:
            return self._arrays[name]
        dtype, offset, shape = self._layout[name]
        mapped = np.asarray(np.memmap(self.path, dtype, "r", offset, shape)) if all(shape) else np.empty(shape, dtype)
        if self.stays_mapped:
            self._arrays[name] = mapped
        return mapped

    def part(self, name: str, number: int) -> np.ndarray:
        return self[name][slice(*self[f"{name}_edges"][number : number + 2])]

    def remove(self) -> None:
        # Windows keeps a file that another process has mapped. Its entries then stand twice, and are read once.
        self._arrays.clear()
        with suppress(OSError):
            self.path.unlink()


class Index:
    """Exactly the entries in `loaders`, by key. Those that no shard holds yet are added when it is opened."""

    def __init__(self, context: Context, name: str, loaders: Mapping[str, Callable[[], Arrays]]) -> None:
        self._context, self._folder, self._loaders = context, context.workspace.index / name, loaders
        # Each entry's shard, and its number in that.
        self.places: dict[str, tuple[Shard, int]] = {}
        self._read()
        if loaders.keys() - self.places.keys():
            with ExitStack() as held:
                with suppress(OSError):  # A read-only workspace gets an index in memory.
                    context.workspace.create()
                    held.enter_context(locked(context.workspace.claims, "index"))
                self._read()
                self._add()
        self.shards = list(dict.fromkeys(shard for shard, _ in self.places.values()))
        for shard, total in zip(self.shards, np.cumsum([shard.size_bytes for shard in self.shards]), strict=True):
            shard.stays_mapped = total <= _MOST_MAPPED_BYTES

    def _read(self) -> None:
        manifest, self.places = self._context.workspace.manifest, {}
        manifest.refresh()
        for path in sorted(self._folder.glob("[!.]*.h5")):
            # A damaged file is passed over, and so its entries are indexed again.
            with suppress(DamagedFileError, FileNotFoundError):
                entry, current = manifest.get("index", path.stem), stamp(path.stat())
                if entry is None or entry.fingerprint != current:
                    read_arrays(path, FORMAT_VERSION)
                    manifest.record("index", path.stem, "done", current)
                self._take(Shard(path))

    def _take(self, shard: Shard) -> None:
        self.places |= {key: (shard, number) for number, key in enumerate(shard.keys) if key in self._loaders}

    def _add(self) -> None:
        shards = {shard for shard, _ in self.places.values()}
        small = {
            each for each in shards if each.size_bytes < _BYTES_PER_SHARD / 8 and self._loaders.keys() >= {*each.keys}
        }
        joined = small if len(small) > _MOST_SMALL_SHARDS else set()
        for entries in self._batches(
            [key for key in self._loaders if key not in self.places or self.places[key][0] in joined]
        ):
            self._take(self._written(entries))
        for shard in joined:
            shard.remove()

    def _batches(self, keys: list[str]) -> Iterator[dict[str, Arrays]]:
        entries, size = dict[str, Arrays](), 0
        with self._context.progress.task("Indexing", len(keys), "videos") as advance:
            for key in keys:
                entries[key] = self._loaders[key]()
                size += sum(array.nbytes for array in entries[key].values())
                advance(1)
                if size >= _BYTES_PER_SHARD or key == keys[-1]:
                    yield entries
                    entries, size = {}, 0

    def _written(self, entries: Mapping[str, Arrays]) -> Shard:
        path, arrays = self._folder / f"{fingerprint(list(entries))}.h5", {"keys": np.array(list(entries), "S")}
        for name in next(iter(entries.values())):
            parts = [entry[name] for entry in entries.values()]
            arrays |= {name: np.concatenate(parts), f"{name}_edges": np.cumsum([0, *map(len, parts)])}
        try:
            write_arrays(path, FORMAT_VERSION, arrays, {})
        except OSError:
            return Shard(path, arrays)
        self._context.workspace.manifest.record("index", path.stem, "done", stamp(path.stat()))
        return Shard(path)
