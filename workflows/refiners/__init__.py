"""Steps that improve ranked moments by looking at the videos' files."""

from workflows.options import SearchOptions
from workflows.refiners.candidates import Refiner
from workflows.refiners.shot_boundaries import ShotBoundaries
from workflows.refiners.vlm import VlmRefiner

# In the order in which they run.
REFINERS: list[type[Refiner]] = [ShotBoundaries, VlmRefiner]


def candidate_count(options: SearchOptions) -> int:
    """How many moments to rank, since a refiner may choose among more than are options. Wrong options raise here."""
    return max(options.count, *(refiner.candidates_needed(options) for refiner in REFINERS))
