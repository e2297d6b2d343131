"""What a training without arguments would learn from, and what it lacks."""

from dataclasses import dataclass

from grounding.errors import GroundingError
from workflows.browsing.watching import WatchedLibrary
from workflows.library.labels import Labels
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError, NoAnnotationsError
from workflows.workspace.progress import counted, some_of


@dataclass(frozen=True, kw_only=True)
class TrainingNeeds:
    possible: bool
    # False if the labels are known to be too few to check a run.
    validated: bool
    note: str


def training_needs(context: Context, library: WatchedLibrary) -> TrainingNeeds:
    from workflows.training.plan import _FEWEST_VIDEOS_TO_HOLD_OUT, TrainingRequest, _annotation_paths

    fewest = _FEWEST_VIDEOS_TO_HOLD_OUT
    try:
        videos = len({video.id for video in library.videos_of(Labels(context.workspace).all()) if video})
        paths = _annotation_paths(context, TrainingRequest())[0]
    except GroundingError:
        return TrainingNeeds(possible=False, validated=False, note="Training needs a labels file that can be read.")
    except NoAnnotationsError:
        paths = []
    except InputError as error:
        return TrainingNeeds(possible=False, validated=False, note=error.reason)
    if others := [path.name for path in paths if path != context.workspace.labels]:
        return TrainingNeeds(possible=True, validated=True, note=f"Training also reads {some_of(others)}.")
    if videos >= fewest:
        return TrainingNeeds(possible=True, validated=True, note="Training holds out some videos to check itself.")
    if not videos:
        note = f"Training needs labels, and to check itself it needs them in {fewest} videos or more."
        return TrainingNeeds(possible=False, validated=False, note=note)
    note = (
        f"Label {counted(fewest - videos, 'more video')} first. With labels in fewer than {fewest}, a run can't be"
        " checked, and so it isn't used unless you choose it."
    )
    return TrainingNeeds(possible=True, validated=False, note=note)
