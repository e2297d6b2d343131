"""SigLIP 2 extraction, with the published weights."""

from benchmarks.bench import Bench
from benchmarks.extraction import compare
from extractors.backbones.hub import model_folder
from extractors.backbones.image_text import SIGLIP2_REPOSITORY


def run(bench: Bench) -> None:
    compare(bench, "siglip2", model_folder(SIGLIP2_REPOSITORY))
