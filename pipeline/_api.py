"""Every public name, from wherever it is defined."""
# ruff: noqa: F401

from grounding.moments import Moment
from grounding.timed_text import Cue
from pipeline._progress import ProgressUpdate
from pipeline._results import Cut, Features, Run
from pipeline._shortcuts import Video, localize, search
from pipeline._workspace import Workspace
from workflows.answering.results import Curve, Match, Result, SearchResult
from workflows.evaluate.compare import Comparison
from workflows.evaluate.stage import Evaluation
from workflows.features.exporting import Export
from workflows.features.extraction.stage import Extraction
from workflows.features.importing import Import
from workflows.library.scan import Failure
from workflows.maintenance.folders import Folder
from workflows.maintenance.status import Status
from workflows.library.labels import Label
from workflows.maintenance.clean import Removal
from workflows.workspace.errors import InputError, PipelineError
