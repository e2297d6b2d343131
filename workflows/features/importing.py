"""The import stage: other people's features, one video at a time."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from extractors.backbones import resolve_recipe
from extractors.errors import Option, Remedy, Stage
from extractors.recipe import Recipe
from extractors.storage.hdf5 import Spool
from workflows.features.array_files import READ_ERRORS, Opener, Sources, UnusableError, open_sources
from workflows.features.exchange import Extras
from workflows.features.store import FeatureFile, FeatureKind, FeatureSet, feature_sets
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder, check_name, fingerprint
from workflows.workspace.progress import Progress
from workflows.workspace.videos import Failure

_ROWS_PER_BLOCK = 4096
_ARRAYS_SAMPLED = 50
_USUAL_WIDTHS = (512, 768, 1024, 1152, 1536, 2048, 2304, 4096)
_TRANSPOSE = "Save each as (rows, width), with time along the first axis."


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
    with open_sources(source) as sources:
        shapes, exported = _sample(source, sources)
        if exported and not recipe and stride_seconds in (None, exported.sampling.stride_seconds):
            recipe = exported
        # A stride that only repeats the recipe's leaves an export its exact times.
        stride_seconds = None if recipe else stride_seconds
        features = FeatureSet(workspace, _kind(workspace, source, shapes, name, recipe, progress))
        features.create()
        known, imported, failed = features.stored(), 0, []
        with progress.task("Importing", len(sources), "videos") as advance:
            for video, opener in sources:
                failure_key = f"{fingerprint(video)}.failed"
                try:
                    imported += _import_video(features, known, video, opener, stride_seconds)
                    features.forget(failure_key)
                except UnusableError as error:
                    failed.append(Failure(video, str(error)))
                    features.fail(failure_key, video, "", str(error))
                advance(1)
    return Import(name, imported, len(sources) - imported - len(failed), tuple(failed))


def _import_video(
    features: FeatureSet, known: dict[str, FeatureFile], video: str, opener: Opener, stride: float | None
) -> bool:
    """Rows are timed by the user's stride, else as our own export says, else by the recipe's stride."""
    array, extras = _open(opener)
    recipe, spans = features.kind.recipe, None if stride else extras.spans_seconds
    stride = stride or (recipe.sampling.stride_seconds if recipe else None)
    shots = None if spans is None else extras.shots
    digest = hashlib.sha256(repr(stride).encode() if spans is None else spans.tobytes())
    with closing(Spool(features.folder)) as rows:
        for block in _blocks(array, features.kind.dimension):
            digest.update(block.tobytes())
            rows.append(block)
        count, is_timed = rows.shape[0], stride or spans is not None
        if spans is None:
            # Without a stride the spans count rows, until annotations give the video's duration.
            edges = np.arange(count + 1) * (stride or 1.0)
            spans = np.stack([edges[:-1], edges[1:]], axis=1)
        duration = float(spans[-1, 1]) if is_timed else None
        detector = extras.shot_detector if shots else ""
        stored = FeatureFile(fingerprint(video), video, digest.hexdigest()[:32], count, duration, shots=detector)
        if known.get(stored.key) == stored:
            return False
        features.write(stored, rows, spans, {}, shots)
    return True


def _open(opener: Opener) -> tuple[Any, Extras]:
    with _reading():
        array, beside = opener()
        _width(array)
        return array, Extras.of(beside, array)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except READ_ERRORS as error:
        raise UnusableError(f"It can't be read as an array of numbers: {error}") from error


def _blocks(array: Any, dimension: int) -> Iterator[np.ndarray]:
    if _width(array) != dimension:
        hint = f" It looks transposed. {_TRANSPOSE}" if len(array) == dimension else ""
        raise UnusableError(f"Its rows are {_width(array)} wide, and the others' {dimension}.{hint}")
    for first in range(0, len(array), _ROWS_PER_BLOCK):
        with _reading():
            block = np.asarray(array[first : first + _ROWS_PER_BLOCK], np.float32).reshape(-1, dimension)
        if not np.isfinite(block).all():
            raise UnusableError("It holds NaN or infinity.")
        yield block


def _width(array: Any) -> int:
    wide = [size for size in array.shape[1:] if size != 1]
    if len(array.shape) < 2 or len(wide) > 1 or 0 in array.shape or array.dtype.kind not in "fiu":
        raise UnusableError(f"Expected numbers shaped (rows, width), and found {array.dtype} {array.shape}.")
    return wide[0] if wide else 1


def _sample(source: Path, sources: Sources) -> tuple[list[tuple[int, int]], Recipe | None]:
    """The rows and width of some of the usable arrays, and their recipe if they are all our export of one."""
    shapes, recipes, cause = [], set(), "It holds no arrays."
    for _, opener in sources[:: max(1, len(sources) // _ARRAYS_SAMPLED)]:
        try:
            array, extras = _open(opener)
            shapes.append((len(array), _width(array)))
            recipes.add(extras.recipe)
        except UnusableError as error:
            cause = str(error)
    if not shapes:
        raise InputError(f"There are no features in {source}. {cause}")
    return shapes, recipes.pop() if len(recipes) == 1 else None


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
    workspace: WorkspaceFolder,
    source: Path,
    shapes: list[tuple[int, int]],
    name: str,
    recipe: Recipe | None,
    progress: Progress,
) -> FeatureKind:
    earlier = [found.kind for found in feature_sets(workspace) if found.kind.imported and found.kind.name == name]
    expected = recipe.dimension if recipe else earlier[0].dimension if earlier else None
    dimension = _dimension(source, shapes, expected, progress)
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
