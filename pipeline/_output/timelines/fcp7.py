"""Final Cut Pro 7 XML, which Premiere Pro and DaVinci Resolve import."""

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement

from pipeline._output.timelines.timecode import Timebase
from pipeline._output.timelines.timeline import TITLE, Clip, File, end_to_end, sequence_format, xml_document


def write(clips: Sequence[Clip]) -> str:
    timebase, size = sequence_format(clips)
    clips = [clip if clip.file.timebase.is_standard else clip.counted_at(timebase.rate) for clip in clips]
    placed = end_to_end(clips, timebase.rate)
    root = Element("xmeml", version="4")
    sequence = _add(root, "sequence", name=TITLE, duration=placed[-1][2] if placed else 0)
    _add_rate(sequence, timebase)
    _add_timecode(sequence, timebase, 0)
    media = _add(sequence, "media")
    video = _add(media, "video")
    _add_picture(_add(video, "format"), timebase, size)
    audio, channels = _add(media, "audio"), max([1, *(clip.file.media.channels for clip in clips)])
    # The format has a track for each channel. Premiere joins two that are marked like this into a stereo one.
    tracks = {("video", 1): _add(video, "track")} | {("audio", n + 1): _add(audio, "track") for n in range(channels)}
    for number, track in enumerate(audio if channels == 2 else ()):
        pair = {"currentExplodedTrackIndex": str(number), "totalExplodedTrackCount": "2", "premiereTrackType": "Stereo"}
        track.attrib |= pair
        sequence.set("explodedTracks", "true")
    file_ids: dict[File, str] = {}
    for number, (clip, start, end) in enumerate(placed, start=1):
        file, scale = clip.file, timebase.rate / clip.file.timebase.rate
        # Premiere and Resolve count these in the sequence's frames, whatever rate a clip states.
        # Rounding up stays within the wanted frame.
        source_in = math.ceil(clip.start * scale)
        source_out = source_in + end - start
        used = [(kind, n) for kind, n in tracks if (file.media.size if kind == "video" else n <= file.media.channels)]
        for kind, index in used:
            item = _add(tracks[kind, index], "clipitem", name=file.name, duration=math.ceil(file.frames * scale))
            item.set("id", f"{kind}{index}-{number}")
            _add_rate(item, timebase)
            _fill(item, {"start": start, "end": end, "in": source_in, "out": source_out})
            _add_file(item, file, file_ids)
            if kind == "audio":
                item.set("premiereChannelType", "stereo" if file.media.channels == channels == 2 else "mono")
                _add(item, "sourcetrack", mediatype="audio", trackindex=index)
            for linked, n in used:
                _add(item, "link", linkclipref=f"{linked}{n}-{number}", mediatype=linked, trackindex=n)
            _fill(_add(item, "marker", name=clip.query, comment=clip.words), {"in": source_in, "out": -1})
    return xml_document(root)


def _add_file(item: Element, file: File, ids: dict[File, str]) -> None:
    """A file is described once, and afterwards only referred to."""
    if file in ids:
        SubElement(item, "file", id=ids[file])
        return
    # Both editors write a local file's address with this host.
    url = file.path.as_uri().replace("file:///", "file://localhost/", 1)
    element = _add(item, "file", name=file.name, pathurl=url, duration=file.frames)
    element.set("id", ids.setdefault(file, f"file-{len(ids) + 1}"))
    _add_rate(element, file.timebase)
    _add_timecode(element, file.timebase, file.first_frame)
    media = _add(element, "media")
    if file.media.size:
        _add_picture(_add(media, "video"), file.timebase, file.media.size)
    if file.media.channels:
        audio = _add(media, "audio", channelcount=file.media.channels)
        _add(audio, "samplecharacteristics", samplerate=file.media.sample_rate)


def _add_picture(parent: Element, timebase: Timebase, size: tuple[int, int]) -> None:
    _add_rate(_add(parent, "samplecharacteristics", width=size[0], height=size[1], pixelaspectratio="square"), timebase)


def _add_rate(parent: Element, timebase: Timebase) -> None:
    _add(parent, "rate", timebase=timebase.nominal, ntsc="TRUE" if timebase.is_ntsc else "FALSE")


def _add_timecode(parent: Element, timebase: Timebase, frame: int) -> None:
    display = "DF" if timebase.drop_frame else "NDF"
    _add_rate(_add(parent, "timecode", string=timebase.timecode(frame), frame=frame, displayformat=display), timebase)


def _add(parent: Element, tag: str, **children: object) -> Element:
    return _fill(SubElement(parent, tag), children)


def _fill(element: Element, children: dict[str, object]) -> Element:
    for tag, value in children.items():
        SubElement(element, tag).text = str(value)
    return element
