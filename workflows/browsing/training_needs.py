"""What a training without arguments would learn from, and what it lacks."""

from dataclasses import dataclass

from grounding.errors import GroundingError
from workflows.browsing.watching import WatchedLibrary
from workflows.library.labels import Labels
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError, NoAnnotationsError
from workflows.workspace.progress import some_of


@dataclass(frozen=True, kw_only=True)
class TrainingNeeds:
    possible: bool
    # False if the labels are known to be too few to check a run.
    validated: bool
    note: str


def training_needs(context: Context, library: WatchedLibrary) -> TrainingNeeds:
    from workflows.training.plan import TrainingRequest, annotation_paths

    try:
        labels = [label for label in Labels(context.workspace).all() if label.correct is not False]
        videos = len({video.id for video in library.videos_of(labels) if video})
        paths = annotation_paths(context, TrainingRequest())[0]
    except GroundingError:
        return TrainingNeeds(possible=False, validated=False, note="Training needs a labels file that can be read.")
    except NoAnnotationsError:
        paths = []
    except InputError as error:
        return TrainingNeeds(possible=False, validated=False, note=error.reason)
    if others := [path.name for path in paths if path != context.workspace.labels]:
        return TrainingNeeds(possible=True, validated=True, note=f"Training also reads {some_of(others)}.")
    if videos > 1:
        return TrainingNeeds(possible=True, validated=True, note="Training checks itself on videos that it leaves out.")
    if not videos:
        return TrainingNeeds(possible=False, validated=False, note="Training needs labels, best in 2 videos or more.")
    return TrainingNeeds(
        possible=True, validated=False, note="Label a second video first, so that a run can be checked."
    )
