"""Every public name, from wherever it is defined."""
# ruff: noqa: F401

from grounding.moments import Moment
from grounding.timed_text import Cue
from pipeline._progress import ProgressUpdate
from pipeline._results import Cut, OpenVideo, Run, RunState, Transcript
from pipeline._shortcuts import Video, localize, search
from pipeline._workspace import Workspace
from workflows.browsing.features import Features
from workflows.browsing.media import Media
from workflows.browsing.training_needs import TrainingNeeds
from workflows.browsing.video_states import LibraryState, VideoState
from workflows.browsing.watching import Listing, WatchedLibrary
from workflows.coding import Coding, Event, Total
from workflows.evaluate.compare import Comparison
from workflows.evaluate.stage import Evaluation
from workflows.export import Export
from workflows.extraction.picture import Extraction
from workflows.features.importing import Import
from workflows.library.labels import Label
from workflows.library.library import Folder
from workflows.maintenance.clean import Removal
from workflows.maintenance.status import Status
from workflows.retrieval.results import Curve, Match, Result, SearchResult
from workflows.workspace.errors import InputError, PipelineError
from workflows.workspace.videos import Failure
