"""SigLIP 2 extraction, with the published weights."""

from benchmarks.bench import Bench
from benchmarks.extraction import compare
from extractors.backbones.image_text.families import SIGLIP2_REPOSITORY
from extractors.backbones.weights.hub import model_folder


def run(bench: Bench) -> None:
    compare(bench, "siglip2", model_folder(SIGLIP2_REPOSITORY))
