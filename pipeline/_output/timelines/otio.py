"""OpenTimelineIO's own format."""

from collections.abc import Sequence

from pipeline._output.timelines.timeline import SIGNATURE, TITLE, Clip, sequence_format


def write(clips: Sequence[Clip]) -> str:
    from opentimelineio import core, schema
    from opentimelineio.opentime import RationalTime, TimeRange

    def frames(first: int, count: int, rate: float) -> TimeRange:
        return TimeRange(RationalTime(first, rate), RationalTime(count, rate))

    video, audio = schema.Track("V1", kind=schema.TrackKind.Video), schema.Track("A1", kind=schema.TrackKind.Audio)
    for clip in clips:
        file, rate = clip.file, float(clip.file.timebase.rate)
        first, count = file.first_frame + clip.start, clip.end - clip.start
        for track, is_used in ((video, file.media.size), (audio, file.media.channels)):
            if not is_used:
                track.append(schema.Gap(source_range=frames(0, count, rate)))
                continue
            # A plain path, since Resolve imports no file:// address.
            reference = schema.ExternalReference(str(file.path), frames(file.first_frame, file.frames, rate))
            item = schema.Clip(file.name, reference, frames(first, count, rate))
            item.markers.append(schema.Marker(clip.query, frames(first, 0, rate), comment=clip.words))
            track.append(item)
    start = RationalTime(0, float(sequence_format(clips)[0].rate))
    return core.serialize_json_to_string(schema.Timeline(TITLE, [video, audio], start, {"comment": SIGNATURE}))
