"""ActivityNet Captions, and TACoS, which has the same shape with its times in frames."""

from collections.abc import Iterator

from grounding.annotations.annotation import Annotation, Problems, as_positive, as_span, as_text
from grounding.annotations.document import InputFile, with_plain_keys
from grounding.errors import GroundingError
from grounding.queries import clean_query


def recognises(document: InputFile) -> bool:
    entries = (with_plain_keys(entry) for entry in document.first_object.values() if isinstance(entry, dict))
    return any("timestamps" in entry or "sentences" in entry for entry in entries)


def read(document: InputFile, problems: Problems) -> Iterator[Annotation]:
    for place, videos in document.values:
        with problems.at(place):
            with_plain_keys(videos)
            for video, entry in videos.items():
                with problems.at(f"video {video}"):
                    yield from _read_video(video, entry, problems)


def _read_video(video: str, entry: object, problems: Problems) -> Iterator[Annotation]:
    fields = with_plain_keys(entry)
    spans, sentences = fields.get("timestamps"), fields.get("sentences")
    if not isinstance(spans, list) or not isinstance(sentences, list):
        raise GroundingError("it needs the lists `timestamps` and `sentences`")
    if len(spans) != len(sentences):
        raise GroundingError(f"it has {len(spans)} timestamps for {len(sentences)} sentences")
    if "num_frames" in fields and "duration" not in fields:
        per_second = as_positive(fields.get("fps"), "fps")
        duration: float | None = as_positive(fields["num_frames"], "num_frames") / per_second
    elif "fps" in fields and "duration" not in fields:
        raise GroundingError("it has `fps` but neither `num_frames` (times in frames) nor `duration` (in seconds)")
    else:
        per_second = 1.0
        duration = None if fields.get("duration") is None else as_positive(fields["duration"], "duration")
    for number, (span, sentence) in enumerate(zip(spans, sentences, strict=True), 1):
        place = f"video {video}, sentence {number}"
        with problems.at(place):
            start, end = as_span(span)
            query = clean_query(as_text(sentence, "sentence"))
            yield Annotation(as_text(video, "video"), query, ((start / per_second, end / per_second),), place, duration)
