"""What the metrics mean, for whoever meets them in a table."""

from collections.abc import Iterable

_IOU = "IoU is the time that a moment shares with the labelled one, over the time that either covers."
_MEANINGS = {
    "F1": "F1 is 100 when every event is found with an IoU of 0.5, and nothing else is.",
    "mIoU": "mIoU is the first moment's mean IoU.",
    "R": "R5@0.5 is how often one of the first 5 moments has an IoU of 0.5.",
    "mAP": "mAP is 100 when all labelled moments are ranked first, with exact ends.",
    "HL": "HL rates the highlights' saliency, as QVHighlights does.",
}


def explain_metrics(names: Iterable[str]) -> str:
    meanings = (meaning for name in names for start, meaning in _MEANINGS.items() if name.startswith(start))
    return " ".join([_IOU, *dict.fromkeys(meanings)])


def explain_agreement(durations_estimated: bool) -> str:
    return (
        "An event is a hit if it has an IoU of 0.5 with a true one. Precision is the share of found events that are"
        " hits, recall that of true ones, and F1 their harmonic mean. An error is summed over the videos, beside the"
        " true total. Kappa is the agreement over time: 0 by chance, and 1 if it is complete."
    ) + (" Where a video's length is unknown, kappa counts only up to its last event." if durations_estimated else "")
