"""What training will do: which labels, features and settings, where the user left them out."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import DamagedFileError, Option, Remedy, Stage
from grounding.annotations import EXAMPLE, Annotation, AnnotationFile
from grounding.codes import code_key
from grounding.models import model_class
from workflows.datasets.codes import codes_in, with_every_window
from workflows.datasets.dataset import BRING_VIDEOS, Dataset, for_training, load_dataset
from workflows.datasets.labelled_videos import labelled_videos, read_files, usual_annotations
from workflows.encoders.queries import TextEmbedder
from workflows.extraction.finding import FeatureFinder, named_features
from workflows.extraction.stage import RecipeChoice, choose_recipe
from workflows.features.store import FeatureKind, FeatureSet, feature_sets, last_recipe
from workflows.library.labels import Labels
from workflows.runs.checkpoints import CHECKPOINT_FILE, StoredRun, find_run
from workflows.runs.settings import Settings, preset_names, read_preset
from workflows.training.fine_tuning import Parent
from workflows.training.validation import Split, split_videos, video_ids
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError, NoAnnotationsError
from workflows.workspace.progress import counted, some_of

_FEW_LABELS, _MANY_MOMENTS = 1000, 5000
_FEWEST_STEPS = 600
_MOST_EPOCHS = 150
_MOST_VALIDATIONS = 30
_PATIENCE = 10
_FEWEST_POSTERIOR_STEPS = 150
_MOST_POSTERIOR_EPOCHS = 30


@dataclass(frozen=True)
class TrainingRequest:
    annotations: Sequence[Path] = ()
    validation: Sequence[Path] = ()
    features: str | None = None
    model: str | None = None
    preset: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    run: str | None = None
    overwrite: bool = False
    tensorboard: bool = False
    init: str | None = None
    # False for the run that learns the sentences beside a run of codes.
    finds_codes: bool = True


@dataclass(frozen=True)
class Plan:
    annotations: list[Path]
    features: FeatureSet
    training: Dataset
    validation: Dataset
    # With cross-validation, the training and validation set of each fold. `validation` is empty then.
    folds: list[Split]
    codes: list[str]
    # Beside codes, the labels that are none. They get a run of their own.
    sentences: list[Annotation]
    preset: str
    settings: Settings
    parent: Parent | None


def make_plan(context: Context, request: TrainingRequest) -> Plan:
    paths, validation_paths = annotation_paths(context, request)
    files, validation_files = _checked_labels(context, paths), _checked_labels(context, validation_paths)
    parent = Parent.of(find_run(context.workspace, request.init)) if request.init else None
    features = (
        named_features(context, request.features) if request.features else _usual_features(context, files, parent)
    )
    # Before any extraction, so that a mistyped setting costs no time.
    if parent:
        parent.check_features(features.kind, context.progress)
        preset, values = _inherited(request, parent)
    else:
        preset, values = _preset(context, request, features.kind, files)
    if Settings.of(values).model.text_input == "text_encoder":
        TextEmbedder.of(context, features.kind, f"The model {values['model']}")

    if request.run and not request.overwrite:
        # A run that goes on keeps the videos that it held out.
        with suppress(FileNotFoundError, DamagedFileError):
            earlier = StoredRun.at(context.workspace.runs / request.run / CHECKPOINT_FILE).metadata
            values["folds"] = request.changes.get("folds", earlier.settings.get("folds", 0))

    codes = []
    if values["model"] == "codes":
        # Someone who names the model has said that the texts are codes.
        is_named = "codes" in (request.model, request.preset, request.changes.get("model")) or not codes_in(files)
        codes = parent.run.metadata.codes if parent else codes_in(files, every_text=is_named)
    keys = set(map(code_key, codes))
    others = [row for file in files for row in file.rows if codes and code_key(row.query) not in keys]
    if others and parent:
        raise InputError(
            f"{parent.run.metadata.name} lacks the codes {some_of(list(dict.fromkeys(row.query for row in others)))}.",
            Remedy("Train on all the labels, without {}.", Option("init")),
        )
    training, folds = _load(context, files, features, keys), list[Split]()
    if validation_files:
        validation = _load(context, validation_files, features, keys)
        _warn_of_overlap(context, training, validation)
    else:
        (training, validation), folds = split_videos(training, Settings.of(values).training.folds, bool(codes))
    if values.get("fit_to_data"):
        usual = read_preset(_usual_preset(values["model"], files))
        chosen = {key for key in values if key in request.changes or values[key] != usual.get(key)}
        values = values | _fitted(Settings.of(values), chosen, training, validation)
    if request.annotations:
        context.workspace.remember_paths("annotations", request.annotations)
        context.workspace.remember_paths("validation", request.validation)
    data = training, validation, folds, codes, others
    return Plan([*paths, *validation_paths], features, *data, preset, Settings.of(values), parent)


def annotation_paths(context: Context, request: TrainingRequest) -> tuple[list[Path], list[Path]]:
    """The files that were named; else the last ones or those beside the videos, and the web page's labels."""
    workspace = context.workspace
    if request.annotations:
        return list(request.annotations), list(request.validation)
    last = workspace.recall_paths("annotations")
    paths = usual_annotations(workspace)
    if workspace.labels not in paths and Labels(workspace).all():
        paths = [*paths, workspace.labels]
    if not paths:
        raise NoAnnotationsError(
            workspace.lost_paths_note("annotations", "sources") + "There are no annotations.",
            Remedy(
                "Make some with {}, name a file with {}, or save one like this as annotations.csv beside the videos:"
                f"\n\n{EXAMPLE}",
                *(Stage("serve"), Option("annotations")),
            ),
        )
    return paths, list(request.validation) or (workspace.recall_paths("validation") if last else [])


def _checked_labels(context: Context, paths: Sequence[Path]) -> list[AnnotationFile]:
    """A model that learnt from its own predictions would only grow surer of its mistakes."""
    files = read_files(context, paths)
    for file in files:
        if unchecked := sum(row.is_unchecked for row in file.rows):
            context.progress.say(f"{file.path}: left out {counted(unchecked, 'predicted event')} without a verdict.")
    files = [replace(file, rows=tuple(row for row in file.rows if not row.is_unchecked)) for file in files]
    if files and not any(file.rows for file in files):
        raise InputError(f"{files[0].path} has no label, and no hit that was judged right.")
    return files


def _usual_features(context: Context, files: Sequence[AnnotationFile], parent: Parent | None) -> FeatureSet:
    """Those of the last extract, or those that the parent reads; unless an import has more of the videos."""
    workspace = context.workspace
    inherited = FeatureFinder(context).readable_as(parent.run.metadata.features) if parent else []
    last = last_recipe(workspace)
    sets = [FeatureSet(workspace, FeatureKind.of(last))] if last else []
    sets += [features for features in feature_sets(workspace) if features.kind.imported or not last]
    sets = inherited or sets
    imports = [features for features in sets if features.kind.imported]
    videos = list({video for file in files for video in labelled_videos(context, file, imports).values()})
    finder = FeatureFinder(context)
    counts = [len(finder.find([features], videos)) for features in sets]
    if any(counts):
        return sets[counts.index(max(counts))]
    if inherited or (imports and not last):
        return (inherited or imports)[0]
    return FeatureSet(workspace, FeatureKind.of(choose_recipe(context, RecipeChoice())))


def _preset(
    context: Context, request: TrainingRequest, kind: FeatureKind, files: Sequence[AnnotationFile]
) -> tuple[str, dict[str, Any]]:
    given = read_preset(request.preset) if request.preset else {}
    named = {str(model) for model in (request.model, given.get("model"), request.changes.get("model")) if model}
    if len(named) > 1:
        raise InputError(f"The preset and the options ask for different models: {' and '.join(sorted(named))}.")
    if named:
        model = named.pop()
    else:
        model, reason = _usual_model(
            given | dict(request.changes), kind, codes_in(files) if request.finds_codes else []
        )
        context.progress.say(f"Choosing the model {model}, since {reason}.")
    model_class(model)  # An unknown model has no preset to look for.
    usual = _usual_preset(model, files)
    values = (given if "model" in given else read_preset(usual) | {"model": model} | given) | dict(request.changes)
    return Path(request.preset).stem if request.preset else usual, values


def _usual_model(changes: Mapping[str, Any], kind: FeatureKind, codes: Sequence[str]) -> tuple[str, str]:
    """Its name, and why."""
    if changes.get("glove", "none") != "none":
        return "msat", "word vectors were named, and it reads words"
    if codes and changes.keys().isdisjoint(_sentence_settings()):
        return "codes", f"the labels repeat a list of {counted(len(codes), 'text')} ({some_of(codes, 3)})"
    if kind.has_text_encoder:
        return "guided", "it learns sentences, starting from the features' text encoder"
    return "msat", "it learns sentences, and the features have no text encoder"


def _sentence_settings() -> set[str]:
    """The settings that the codes model lacks or ignores."""
    fields = [set(model_class(name).Settings.model_fields) for name in ("msat", "guided", "codes")]
    return (fields[0] | fields[1]) - fields[2] | {"pooling", "clips", "tokenizer", "window_seconds"}


def _inherited(request: TrainingRequest, parent: Parent) -> tuple[str, dict[str, Any]]:
    """The parent's settings, under those of the request."""
    name, settings = parent.run.metadata.name, parent.run.metadata.settings
    given = (read_preset(request.preset) if request.preset else {}) | dict(request.changes)
    for other in {str(model) for model in (request.model, given.get("model")) if model} - {settings["model"]}:
        raise InputError(f"{name} is the model {settings['model']}, so {other} can't start from it.")
    if "glove" in request.changes and Path(str(given["glove"])).name != settings["glove"]:
        raise InputError(f"The word vectors come from {name}.", Remedy("Leave out {}.", Option("glove")))
    # A preset's fitting would change the window that the weights were learnt for.
    return f"{settings['model']}-tuned", settings | given | {"glove": settings["glove"], "fit_to_data": False}


def _usual_preset(model: str, files: Sequence[AnnotationFile]) -> str:
    # A larger network learns a few moments by heart, however many sentences each of them has.
    moments = [(row.video, row.windows) for file in files for row in file.rows]
    is_few, is_many = len(moments) < _FEW_LABELS, len(set(moments)) >= _MANY_MOMENTS
    names = [f"{model}-few"] * is_few + [f"{model}-medium"] * is_many
    names += [f"{model}-small", model]
    return next(name for name in names if name in preset_names())


def _load(context: Context, files: Sequence[AnnotationFile], features: FeatureSet, code_keys: set[str]) -> Dataset:
    """Given codes, only their labels. A second occurrence joins the first, or it would be trained as a negative."""
    everything = load_dataset(context, files, [features])
    if not any(pair.features for pair in everything.pairs):
        raise InputError(
            f"None of the videos in {files[0].path} was found ({some_of(everything.missing_videos)})"
            f" for {features.kind}.",
            BRING_VIDEOS,
        )
    if not (dataset := for_training(everything)).pairs:
        raise InputError(f"No annotation of {files[0].path} lies inside its video. Are the times in seconds?")
    if not (pairs := [pair for pair in dataset.pairs if not code_keys or code_key(pair.row.query) in code_keys]):
        raise InputError(f"{files[0].path} has no label of any of the codes on a video that was found.")
    rejected = [replace(file, rows=file.wrong) for file in files if file.wrong]
    wrong = for_training(load_dataset(context, rejected, [features])).pairs if rejected else []
    wrong = [pair for pair in wrong if not code_keys or code_key(pair.row.query) in code_keys]
    return with_every_window(replace(dataset, pairs=pairs, wrong=wrong), merge=True)


def _warn_of_overlap(context: Context, training: Dataset, validation: Dataset) -> None:
    if shared := set(video_ids(training)) & set(video_ids(validation)):
        videos = counted(len(shared), "video")
        context.progress.warn(f"Training and validation share {videos}, so validation will flatter the model.")


def _fitted(settings: Settings, chosen: set[str], training: Dataset, validation: Dataset) -> dict[str, Any]:
    """More epochs for a small training set, and a window that suits the moments' lengths.

    The `chosen` settings are the user's own, and stay.
    """
    steps_per_epoch = math.ceil(len(training.pairs) / settings.training.batch_size)
    epochs = max(settings.training.epochs, min(_MOST_EPOCHS, math.ceil(_FEWEST_STEPS / steps_per_epoch)))
    fitted: dict[str, Any] = {}
    has_posterior = getattr(settings.model, "span_posterior", False)
    if has_posterior:
        # It converges early. Few validations keep it from overfitting a small validation set.
        epochs = min(_MOST_POSTERIOR_EPOCHS, math.ceil(_FEWEST_POSTERIOR_STEPS / steps_per_epoch))
        if epochs > settings.training.epochs and "epochs" not in chosen:
            fitted = {"epochs": epochs, "validate_every": settings.training.validate_every * epochs}
    elif epochs > settings.training.epochs and "epochs" not in chosen:
        every = max(settings.training.validate_every, epochs // _MOST_VALIDATIONS)
        fitted = {"epochs": epochs, "validate_every": every, "patience": settings.training.patience or _PATIENCE}
    if settings.model.fits_window and not settings.model.reads_every_row:
        rows = [pair.row for pair in (*training.pairs, *validation.pairs)]
        lengths = [end - start for pair in training.pairs for start, end in pair.row.windows]
        # A usual moment should span a clip or two, and a long one fit in a window's half, which windows overlap by.
        # Windows hide a moment's place in its video, which the posterior's prior needs, so it gets longer clips.
        clip_seconds = np.median(lengths) * (1.5 if has_posterior else 0.5)
        # Clips shorter than the rows would only repeat them.
        videos = map(training.features, range(len(training.pairs)))
        row_seconds = np.percentile([own.duration_seconds / own.stored.row_count for own in videos], 99)
        clip_seconds = np.maximum(clip_seconds, row_seconds)
        needed = max(settings.model.clips * clip_seconds, 2 * np.percentile(lengths, 95))
        fitted["window_seconds"] = math.ceil(min(needed, 1.25 * max(row.duration_seconds or 0.0 for row in rows)))
    return {key: value for key, value in fitted.items() if key not in chosen}
