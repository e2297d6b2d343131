"""FCPXML 1.8, for Final Cut Pro."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement

from pipeline._output.timelines.timecode import Timebase
from pipeline._output.timelines.timeline import TITLE, Clip, File, end_to_end, sequence_format, xml_document


def write(clips: Sequence[Clip]) -> str:
    timebase, size = sequence_format(clips)
    placed = end_to_end(clips, timebase.rate)
    root = Element("fcpxml", version="1.8")
    resources = SubElement(root, "resources")
    project = SubElement(SubElement(SubElement(root, "library"), "event", name=TITLE), "project", name=TITLE)
    sequence = SubElement(
        project,
        "sequence",
        format=_add_format(resources, timebase, size),
        duration=_time(placed[-1][2] if placed else 0, timebase),
        tcStart="0s",
        tcFormat=_timecode_format(timebase),
    )
    spine = SubElement(sequence, "spine")
    assets = {file: _add_asset(resources, file) for file in dict.fromkeys(clip.file for clip in clips)}
    for clip, start, end in placed:
        own = clip.file.timebase
        source_in = _time(_first_frame(clip.file) + clip.start, own)
        element = SubElement(
            spine,
            "asset-clip",
            ref=assets[clip.file],
            name=clip.file.name,
            offset=_time(start, timebase),
            start=source_in,
            duration=_time(end - start, timebase),
            tcFormat=_timecode_format(own),
        )
        if clip.file.media.size and own.rate != timebase.rate:
            # Or Final Cut would change the speed of a clip whose rate is near the sequence's, such as 24 in 25.
            SubElement(element, "conform-rate", scaleEnabled="0")
        SubElement(element, "marker", start=source_in, duration=_time(1, own), value=clip.query, note=clip.words)
    return xml_document(root)


def _first_frame(file: File) -> int:
    """Final Cut starts a file at 0 if it can't see its timecode, and refuses an edit that lies elsewhere."""
    return 0 if file.media.timecode_is_proprietary else file.first_frame


def _add_asset(resources: Element, file: File) -> str:
    media = file.media
    attributes = {
        "name": file.name,
        "src": file.path.as_uri(),
        "start": _time(_first_frame(file), file.timebase),
        "duration": _time(file.frames, file.timebase),
    }
    if media.size:
        attributes |= {"hasVideo": "1", "format": _add_format(resources, file.timebase, media.size)}
    if media.channels:
        attributes |= {"hasAudio": "1", "audioChannels": str(media.channels), "audioRate": str(media.sample_rate)}
    return _add_resource(resources, "asset", attributes)


def _add_format(resources: Element, timebase: Timebase, size: tuple[int, int]) -> str:
    attributes = {"frameDuration": _time(1, timebase), "width": str(size[0]), "height": str(size[1])}
    return _add_resource(resources, "format", attributes)


def _add_resource(resources: Element, tag: str, attributes: dict[str, str]) -> str:
    return SubElement(resources, tag, {"id": f"r{len(resources) + 1}"} | attributes).attrib["id"]


def _time(frames: int, timebase: Timebase) -> str:
    return f"{frames * timebase.rate.denominator}/{timebase.rate.numerator}s" if frames else "0s"


def _timecode_format(timebase: Timebase) -> str:
    return "DF" if timebase.drop_frame else "NDF"
