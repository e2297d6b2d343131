"""What the page says about training before it is started."""

from grounding.errors import GroundingError
from pipeline._web.labelling import Labelling
from pipeline._web.schemas import TrainingNeeds
from workflows.training.plan import _FEWEST_VIDEOS_TO_HOLD_OUT, TrainingRequest, _annotation_paths
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError, NoAnnotationsError
from workflows.workspace.progress import counted, some_of


def training_needs(context: Context, labelling: Labelling) -> TrainingNeeds:
    fewest = _FEWEST_VIDEOS_TO_HOLD_OUT
    try:
        videos = len({label.video for label in labelling.read()[0] if label.video})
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
