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
