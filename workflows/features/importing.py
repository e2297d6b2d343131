"""The import stage: other people's features, one video at a time."""

import hashlib
import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from extractors.backbones import resolve_recipe
from extractors.errors import Option, Remedy, Stage
from extractors.recipe import Recipe
from extractors.storage.hdf5 import Spool
from workflows.features.store import FeatureFile, FeatureKind, FeatureSet, feature_sets
from workflows.library.scan import Failure
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder, check_name, fingerprint
from workflows.workspace.progress import Progress

_ROWS_PER_BLOCK = 4096
_ARRAYS_SAMPLED = 50
_USUAL_WIDTHS = (512, 768, 1024, 1152, 1536, 2048, 2304, 4096)
_TRANSPOSE = "Save each as (rows, width), with time along the first axis."
_USUAL_NAMES = ("features", "c3d_features", "feature", "feats", "rows")

# Each video's name, and how to open its array without reading it.
Sources = list[tuple[str, Callable[[], Any]]]


@dataclass(frozen=True)
class Import:
    """How many videos an import stored, and how many were there already."""

    name: str
    imported: int
    cached: int
    failed: tuple[Failure, ...]


def import_features(
    workspace: WorkspaceFolder,
    source: Path,
    progress: Progress,
    name: str | None = None,
    stride_seconds: float | None = None,
    recipe_name: str | None = None,
) -> Import:
    """Copy features into the workspace. Importing more under one name adds to it."""
    name = check_name(name or source.resolve().name.partition(".")[0], "an import")
    recipe = _vouched_recipe(workspace, recipe_name, stride_seconds) if recipe_name else None
    stride_seconds = recipe.sampling.stride_seconds if recipe else stride_seconds
    with _sources(source) as sources:
        features = FeatureSet(workspace, _kind(workspace, source, sources, name, recipe, progress))
        features.create()
        known, imported, failed = features.stored(), 0, []
        with progress.task("Importing", len(sources), "videos") as advance:
            for video, open_array in sources:
                try:
                    imported += _import_video(features, known, video, open_array, stride_seconds)
                    _forget_failure(features, video)
                except _UnusableError as error:
                    failed.append(Failure(video, str(error)))
                    item = features.item(f"{fingerprint(video)}.failed")
                    workspace.manifest.record("import", item, "failed", error=str(error), video=video)
                advance(1)
    return Import(name, imported, len(sources) - imported - len(failed), tuple(failed))


class _UnusableError(Exception):
    """One video's array is no feature matrix."""


def _forget_failure(features: FeatureSet, video: str) -> None:
    if features.workspace.manifest.get("import", item := features.item(f"{fingerprint(video)}.failed")):
        features.workspace.manifest.record("import", item, "removed")


def _import_video(
    features: FeatureSet, known: dict[str, FeatureFile], video: str, open_array: Callable[[], Any], stride: float | None
) -> bool:
    digest = hashlib.sha256(repr(stride).encode())
    with closing(Spool(features.folder)) as rows:
        for block in _blocks(open_array, features.kind.dimension):
            digest.update(block.tobytes())
            rows.append(block)
        count = rows.shape[0]
        stored = FeatureFile(
            fingerprint(video), video, digest.hexdigest()[:32], count, count * stride if stride else None
        )
        if known.get(stored.key) == stored:
            return False
        # Without a stride the spans count rows, until annotations give the video's duration.
        edges = np.arange(count + 1) * (stride or 1.0)
        features.write(stored, rows, np.stack([edges[:-1], edges[1:]], axis=1), {})
    return True


def _blocks(open_array: Callable[[], Any], dimension: int) -> Iterator[np.ndarray]:
    try:
        array = open_array()
        if _width(array) != dimension:
            hint = f" It looks transposed. {_TRANSPOSE}" if len(array) == dimension else ""
            raise _UnusableError(f"Its rows are {_width(array)} wide, and the others' {dimension}.{hint}")
        for first in range(0, len(array), _ROWS_PER_BLOCK):
            block = np.asarray(array[first : first + _ROWS_PER_BLOCK], np.float32).reshape(-1, dimension)
            if not np.isfinite(block).all():
                raise _UnusableError("It holds NaN or infinity.")
            yield block
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise _UnusableError(f"It can't be read as an array of numbers: {error}") from error


def _width(array: Any) -> int:
    wide = [size for size in array.shape[1:] if size != 1]
    if len(array.shape) < 2 or len(wide) > 1 or 0 in array.shape or array.dtype.kind not in "fiu":
        raise _UnusableError(f"Expected numbers shaped (rows, width), and found {array.dtype} {array.shape}.")
    return wide[0] if wide else 1


def _shapes(source: Path, sources: Sources) -> list[tuple[int, int]]:
    """The rows and width of some of the usable arrays."""
    shapes, cause = [], "It holds no arrays."
    for _, open_array in sources[:: max(1, len(sources) // _ARRAYS_SAMPLED)]:
        try:
            width = _width(array := open_array())
            shapes.append((len(array), width))
        except (_UnusableError, OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            cause = str(error)
    if not shapes:
        raise InputError(f"There are no features in {source}. {cause}")
    return shapes


def _dimension(source: Path, shapes: list[tuple[int, int]], expected: int | None, progress: Progress) -> int:
    """The commonest width. Videos differ in length and never in width, which gives transposed arrays away."""
    lengths, widths = [length for length, _ in shapes], [width for _, width in shapes]
    length, width = lengths[0], max(widths, key=widths.count)
    if len(set(lengths)) > 1 or width == expected:
        return width
    # Some sets have a fixed number of rows, so one odd array among wide ones is only that array's fault.
    widths_differ = len(set(widths)) > 1 and (length > width or widths.count(width) <= len(widths) / 2)
    seen = ", ".join(map(str, list(dict.fromkeys(shapes))[:3]))
    if widths_differ or length == expected:
        raise InputError(f"The arrays of {source} look transposed, as (width, rows): {seen}. {_TRANSPOSE}")
    if length in _USUAL_WIDTHS and width not in _USUAL_WIDTHS and length > width:
        progress.warn(f"{seen} is read as {length} rows that are {width} wide. Is it transposed? {_TRANSPOSE}")
    return width


def _kind(
    workspace: WorkspaceFolder, source: Path, sources: Sources, name: str, recipe: Recipe | None, progress: Progress
) -> FeatureKind:
    earlier = [found.kind for found in feature_sets(workspace) if found.kind.imported and found.kind.name == name]
    expected = recipe.dimension if recipe else earlier[0].dimension if earlier else None
    dimension = _dimension(source, _shapes(source, sources), expected, progress)
    kind = FeatureKind(name=name, dimension=dimension, recipe=recipe, imported=True)
    if recipe and recipe.dimension != kind.dimension:
        raise InputError(f"The rows of {source} are {kind.dimension} wide, so they are not those of {recipe}.")
    for other in feature_sets(workspace):
        if other.kind.id == kind.id and other.kind != kind:
            raise InputError(
                f"The workspace already has {other.kind}, with other rows than these.",
                Remedy("Choose another {}, or first run {}.", Option("name"), Stage("clean", Option("features", name))),
            )
    return kind


def _vouched_recipe(workspace: WorkspaceFolder, name: str, stride_seconds: float | None) -> Recipe:
    """The recipe in a JSON file (such as a set's about.json), of a set with this id, or of a backbone."""
    recipes = {found.kind.id: found.kind.recipe for found in feature_sets(workspace)}
    if Path(name).is_file():
        try:
            fields = json.loads(Path(name).read_bytes())
            recipe = Recipe.model_validate(fields.get("recipe", fields))
        except (ValueError, AttributeError, RecursionError) as error:
            raise InputError(f"{name} holds no recipe. A feature set's about.json is one.") from error
    else:
        recipe = recipes.get(name) or resolve_recipe(name, stride_seconds=stride_seconds)
    if stride_seconds not in (None, recipe.sampling.stride_seconds):
        raise InputError(f"A stride of {stride_seconds:g} s contradicts the recipe {recipe}.")
    return recipe


@contextmanager
def _sources(source: Path) -> Iterator[Sources]:
    import h5py

    if not source.exists():
        raise InputError(f"There is no file or folder {source}.")
    if source.is_dir() or source.suffix.lower() in (".npy", ".npz"):
        root = source if source.is_dir() else source.parent
        files = sorted(source.rglob("[!.]*.[nN][pP][yYzZ]")) if source.is_dir() else [source]
        yield [(file.relative_to(root).with_suffix("").as_posix(), partial(_numpy_array, file)) for file in files]
        return
    try:
        file = h5py.File(source, "r", locking=False)
    except OSError as error:
        raise InputError(f"{source} is not a whole HDF5 file, nor .npy or .npz ({error}).") from error
    with file:
        yield [(video, partial(_hdf5_array, file, video)) for video in file]


def _hdf5_array(file: Any, video: str) -> Any:
    member = file[video]
    return member if hasattr(member, "shape") else _the_matrix({name: member[name] for name in member})


def _numpy_array(path: Path) -> Any:
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return loaded
    with loaded:
        return _the_matrix(dict(loaded))


def _the_matrix(members: dict[str, Any]) -> Any:
    matrices = {name: array for name, array in members.items() if len(getattr(array, "shape", ())) >= 2}
    names = [name for name in _USUAL_NAMES if name in matrices] or list(matrices)
    if len(names) != 1:
        raise _UnusableError(f"Expected one matrix, or one called `features`, among {', '.join(members) or 'nothing'}.")
    return matrices[names[0]]
