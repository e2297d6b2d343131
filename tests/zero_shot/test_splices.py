import numpy as np

from benchmarks import splices
from benchmarks.zero_shot import across_videos, compare
from grounding.zero_shot import ZeroShot
from workflows.answering.query_encoders import TextTowerEncoder
from workflows.workspace.progress import SILENT


def test_with_siglip_2_the_rule_keeps_its_accuracy_on_the_validation_split(shared_data, siglip2):
    encoder = TextTowerEncoder(siglip2[0], None, "cpu", SILENT)
    rule, videos = ZeroShot(encoder.bank), splices.load(shared_data / "splices", "val", encoder)
    assert compare(rule, videos)[0] > 0.72
    assert compare(rule, [splices.smoothed(video) for video in videos])[0] > 0.68
    assert compare(rule, [splices.joined(videos)], lambda ious: np.mean(ious >= 0.5))[0] > 0.57
    own, others, library = (ours for ours, _ in across_videos(rule, videos).values())
    assert own > 0.89 and others < 0.18 and library > 0.54
