"""SigLIP 2 extraction, with the published weights."""

from benchmarks.bench import Bench
from benchmarks.extraction import compare
from extractors.backbones.weights.hub import SIGLIP2_REPOSITORY, model_folder


def run(bench: Bench) -> None:
    compare(bench, "siglip2", model_folder(SIGLIP2_REPOSITORY))
