"""Users' text, made fit for a line of a file."""

from grounding.moments import Moment


def one_line(text: str) -> str:
    """The text without line breaks, control characters or bytes that were never valid."""
    return " ".join("".join(character if _is_visible(character) else " " for character in text).split())


def matched_words(moment: Moment) -> str:
    """Such as "speech: pass the salt". Empty where only the picture matched."""
    if moment.words:
        return one_line(f"{moment.track}: {moment.words}")
    return "" if moment.track == "picture" else one_line(moment.track)


def _is_visible(character: str) -> bool:
    # The two joiners aren't printable, but Persian, Indic scripts and emoji are spelled with them.
    return character.isprintable() or character in "\u200c\u200d"
