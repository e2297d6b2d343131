"""Telling codes from sentences.

A code is one of a fixed list of texts that label every occurrence of something, such as "cut tomato" or "grooming". A
sentence describes one moment, and says little about the time around it.
"""

from collections import defaultdict
from collections.abc import Iterable

from grounding.moments import Span

# A frequent text labels several moments, in at least this share of the videos.
_SHARE_OF_VIDEOS = 0.1
# Labels hold codes if frequent texts make up this share of them. In TACoS, whose sentences repeat most, they make 9%.
_SHARE_OF_LABELS = 0.15


def code_key(text: str) -> str:
    """Equal for two texts that are the same code."""
    return text.casefold().rstrip(".")


def find_codes(labels: Iterable[tuple[str, str, Span]]) -> set[str]:
    """The keys of the codes among (video, text, span) labels.

    Where there are frequent texts, a rare one is a code too unless it is clearly longer than all of them.
    """
    moments: dict[str, set[tuple[str, Span]]] = defaultdict(set)
    for video, text, span in labels:
        moments[code_key(text)].add((video, span))
    videos = {key: {video for video, _ in own} for key, own in moments.items()}
    video_count = len(set().union(*videos.values()))
    frequent = [key for key in moments if len(moments[key]) > 1 and len(videos[key]) >= _SHARE_OF_VIDEOS * video_count]
    share = sum(len(moments[key]) for key in frequent) / max(1, sum(map(len, moments.values())))
    # Within one video most codes occur only once.
    if not frequent or (share < _SHARE_OF_LABELS and video_count > 1):
        return set()
    most_words = max(len(key.split()) for key in frequent) + 1
    return {key for key in moments if len(moments[key]) > 1 or len(key.split()) <= most_words}
