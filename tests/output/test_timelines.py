"""Every timeline format, read back by OpenTimelineIO."""

import math
import re
import wave
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlparse
from urllib.request import url2pathname
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from hypothesis import given, strategies

from pipeline._output.timelines.timecode import Timebase
from tests.output.media import match, write_sound
from tests.support.videos import write_video
from workflows.workspace.errors import InputError

otio = pytest.importorskip("opentimelineio")

FILM, NTSC = Fraction(24000, 1001), Fraction(30000, 1001)
SUFFIXES = [".otio", ".xml", ".fcpxml", ".edl"]


class Shot(NamedTuple):
    name: str
    rate: Fraction
    camera_timecode: str | None
    # Of the first frame of the moment: its number in the file, and its timecode, worked out apart from the code.
    frame: int
    timecode: str

    @property
    def number(self):
        return otio.opentime.from_timecode(self.timecode, float(self.rate)).value


SHOTS = [
    Shot("A/C0001.mov", FILM, "10:00:00:00", 86_400, "11:00:00:00"),
    Shot("B/C0001.mov", Fraction(25), "10:00:00:00", 90_007, "11:00:00:07"),
    Shot("drop.mov", NTSC, "00:59:59;28", 107_892 + 1_802, "02:01:00;02"),
    Shot("fast.mkv", Fraction(50), "07:30:10:40", 180_015, "08:30:11:05"),
    Shot("plain.mp4", Fraction(25), None, 3, "00:00:00:03"),
    Shot("A/C0001.mov", FILM, "10:00:00:00", 25, "10:00:01:01"),
]


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    """Files of over an hour, with few frames in it."""
    folder = tmp_path_factory.mktemp("footage").resolve()
    for name, rate, timecode in {shot[:3] for shot in SHOTS}:
        (folder / name).parent.mkdir(exist_ok=True)
        with av.open(folder / name, "w") as file:
            file.metadata.update({"timecode": timecode} if timecode else {})
            picture = file.add_stream("libx264", rate=rate, width=32, height=32, options={"bf": "0"})
            sound = file.add_stream("aac", rate=48_000, layout="mono")
            for number in (*range(100), round(3700 * rate)):
                frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
                frame.pts = number
                file.mux(picture.encode(frame))
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 4800), np.float32), format="fltp", layout="mono")
            silence.sample_rate, silence.pts = 48_000, 0
            file.mux(picture.encode() + sound.encode(silence) + sound.encode())
    return folder


@pytest.fixture
def matches(footage):
    found = [match(footage / shot.name, (start := float(shot.frame / shot.rate)), start + 2) for shot in SHOTS]
    return [replace(one, duration_seconds=3700) for one in found]


def read(path, kind="Video", **options):
    """The clips of one kind of track, each with its place in the sequence, which is lost with the timeline."""
    timeline = otio.adapters.read_from_file(str(path), **options)
    clips = [clip for clip in timeline.find_children(otio.schema.Clip) if clip.parent().kind == kind]
    for clip in clips:
        clip.metadata["place"] = clip.range_in_parent()
    return clips


def file_of(clip):
    url = clip.media_reference.target_url
    return Path(url2pathname(urlparse(url).path) if url.startswith("file:") else url)


@pytest.mark.parametrize("suffix", [".otio", ".xml"])
def test_each_clip_has_its_file_rate_and_timecode(save, footage, matches, tmp_path, suffix):
    (path,) = save(matches, export=tmp_path / f"cut{suffix}")
    for kind in ("Video", "Audio"):
        for number, (clip, shot) in enumerate(zip(read(path, kind), SHOTS, strict=True)):
            first = clip.available_range().start_time
            assert (file_of(clip), first.rate) == (footage / shot.name, pytest.approx(shot.rate))
            assert first.to_timecode(first.rate, ";" in shot.timecode) == (shot.camera_timecode or "00:00:00:00")
            assert math.floor(clip.source_range.start_time.value_rescaled_to(first.rate) + 1e-6) == shot.number
            assert clip.metadata["place"].start_time.to_seconds() == pytest.approx(2 * number, abs=0.01)


def test_final_cut_7_xml_counts_in_the_sequences_frames_as_premiere_reads_it(save, matches, tmp_path):
    root = ElementTree.parse(*save(matches, export=tmp_path / "cut.xml"))
    assert root.findtext("sequence/rate/timebase") == "50"
    starts = [int(element.text) for element in root.findall(".//video/track/clipitem/in")]
    assert [start * shot.rate // 50 for start, shot in zip(starts, SHOTS, strict=True)] == [s.frame for s in SHOTS]
    assert [e.text for e in root.findall(".//file/timecode/displayformat")] == ["NDF", "NDF", "DF", "NDF", "NDF"]


def test_fcpxml_has_each_clips_file_rate_and_timecode(save, footage, matches, tmp_path):
    (path,) = save(matches, export=tmp_path / "cut.fcpxml")
    root = ElementTree.parse(path)
    for clip, element, shot in zip(read(path), root.iter("asset-clip"), SHOTS, strict=True):
        assert file_of(clip) == footage / shot.name
        # The reader rounds down to a whole rate, such as 23, so the exact frame is checked in the XML itself.
        start = clip.source_range.start_time
        assert -1e-6 < shot.number / shot.rate - start.to_seconds() < 1 / start.rate
        asset = root.find(f".//asset[@id='{element.get('ref')}']")
        period = Fraction(root.find(f".//format[@id='{asset.get('format')}']").get("frameDuration")[:-1])
        first, start = (Fraction(one.get("start")[:-1]) / period for one in (asset, element))
        assert (1 / period, start, start - first) == (shot.rate, shot.number, shot.frame)


def test_an_edit_list_of_mixed_rates_comes_with_one_for_each_rate(save, footage, matches, tmp_path):
    whole, *parts = save(matches, export=tmp_path / "cut.edl")
    events = re.findall(r"^\d{3}  (\w+) .* C +(\S+)", Path(whole).read_text(), re.MULTILINE)
    assert events == list(zip(["AX", "AX2", "AX", "AX", "AX", "AX"], [shot.timecode for shot in SHOTS], strict=True))
    assert [Path(part).name for part in parts] == [f"cut-{rate}fps.edl" for rate in (23.976, 25, 29.97, 50)]
    for part, rate in zip(parts, (FILM, 25, NTSC, 50), strict=True):
        assert [(file_of(clip), clip.source_range.start_time.value) for clip in read(part, rate=rate)] == [
            (footage / shot.name, shot.number) for shot in SHOTS if shot.rate == rate
        ]
    assert save(matches, export=tmp_path / "cut.edl") == [whole, *parts]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_text_stays_text_and_only_an_export_is_replaced(save, tmp_path, suffix):
    video = write_video(tmp_path / "it's <100%> & #猫  ].mov", 1, 24)
    moment = match(video, 0.5, 9, '<a href="x">&\n002  AX\0', track="speech", words="]]> --> 'ça'")
    moment = replace(moment, duration_seconds=1)
    for matches in ([], [moment], [moment, moment]):
        (path,) = save(matches, export=tmp_path / f"cut{suffix}")
    clip, _ = read(path)
    assert (file_of(clip), clip.duration().to_seconds()) == (video.resolve(), 0.5)
    query, words = '<a href="x">& 002 AX', "speech: ]]> --> 'ça'"
    if suffix == ".edl":
        assert list(clip.metadata["cmx_3600"]["comments"])[:2] == [f"COMMENT: {query}", f"COMMENT: {words}"]
    else:
        assert clip.markers[0].name == query and "'ça'" in Path(path).read_text(encoding="utf-8")

    edited = otio.adapters.read_from_file(path)
    edited.metadata["editor"] = "mine"
    Path(path).write_text(otio.adapters.write_to_string(edited, "otio_json") if suffix == ".otio" else OWN[suffix])
    with pytest.raises(InputError, match="has been changed since it was written"):
        save([moment], export=Path(path))


OWN = {
    ".xml": '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n<xmeml version="4"/>',
    ".fcpxml": '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE fcpxml>\n<fcpxml version="1.8"/>',
    ".edl": "TITLE: Moments\nFCM: NON-DROP FRAME\n\n001  AX V C 00:00:00:00\n* FROM CLIP NAME: a.mov\n\n",
}


def test_an_earlier_releases_edit_list_is_kept_since_it_may_have_been_corrected(save, matches, tmp_path):
    (tmp_path / "cut.edl").write_text(OWN[".edl"].removesuffix("\n") + "* COMMENT: a cat\n", newline="\r\n")
    with pytest.raises(InputError, match="so it is kept"):
        save(matches[:1], export=tmp_path / "cut.edl")
    assert "a cat" in (tmp_path / "cut.edl").read_text()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.slow
def test_sound_files_and_unusual_rates_take_their_place(save, tmp_path, suffix):
    talk, screen = write_sound(tmp_path / "talk.wav"), write_video(tmp_path / "screen.mp4", 2, 15)
    (path,) = save([match(talk, 1, 3), match(screen, 1, 2)], export=tmp_path / f"cut{suffix}")
    if suffix == ".edl":  # OpenTimelineIO reads a list at one rate.
        assert "001  AX       AA    C        00:00:01:00 00:00:03:00" in Path(path).read_text()
        return
    assert suffix != ".xml" or ElementTree.parse(path).findtext("sequence/rate/timebase") == "30"
    clips = {file_of(clip).name: clip.metadata["place"] for clip in read(path) + read(path, "Audio")}
    assert {name: (span.start_time.to_seconds(), span.duration.to_seconds()) for name, span in clips.items()} == {
        "talk.wav": (0, 2),
        "screen.mp4": (2, 1),
    }


@given(strategies.integers(0, 1439), strategies.integers(-5, 5), strategies.sampled_from([NTSC, 2 * NTSC]))
def test_drop_frame_timecode_agrees_with_opentimelineio_around_each_minute(minute, step, rate):
    frame, timebase = max(0, round(minute * 60 * rate) + step), Timebase(rate, drop_frame=True)
    timecode = otio.opentime.RationalTime(frame, float(rate)).to_timecode(float(rate), True)
    assert timebase.timecode(frame) == timecode and Timebase.starting_at(timecode, rate) == (timebase, frame)


def test_each_channel_of_the_sound_has_a_track_and_resolve_gets_a_plain_path(save, tmp_path):
    with wave.open(str(talk := tmp_path.resolve() / "talk.wav"), "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(64_000))
    tracks = ElementTree.parse(*save([match(talk, 0, 1)], export=tmp_path / "cut.xml")).findall("*/media/audio/track")
    assert [track.findtext("clipitem/sourcetrack/trackindex") for track in tracks] == ["1", "2"]
    assert {track.find("clipitem").get("premiereChannelType") for track in tracks} == {"stereo"}
    (clip,) = read(*save([match(talk, 0, 1)], export=tmp_path / "cut.otio"), "Audio")
    assert clip.media_reference.target_url == str(talk)


@pytest.mark.parametrize(("fps", "listed", "start"), [(120, 60, "00:00:00:54"), (15, 30, "00:00:00:28")])
def test_an_edit_list_has_only_timecodes_that_the_format_knows(save, tmp_path, fps, listed, start):
    video = write_video(tmp_path / "a.mp4", 1, fps)
    text = Path(*save([match(video, 0.9, 1)], export=tmp_path / "cut.edl")).read_text()
    assert f"C        {start} 00:00:01:00" in text and f"FRAME RATE: {listed}\n" in text
    assert Timebase(Fraction(25)).timecode(25 * 60 * (24 * 60 + 20)) == "00:20:00:00"


@pytest.mark.parametrize("fps", [0.1, 7, 12.5, 14.7, 29.4])
def test_a_rate_that_timecode_cannot_count_keeps_its_times(save, tmp_path, fps):
    found = [replace(match(write_video(tmp_path / "a.mp4", 30, fps, (32, 32)), 20, 30), duration_seconds=30)]
    (in_xml,) = read(*save(found, export=tmp_path / "cut.xml"))
    (listed,) = save(found, export=tmp_path / "cut.edl")
    (in_list,) = read(listed, rate=int(Path(listed).read_text().partition("FRAME RATE: ")[2]))
    for span in (in_xml.source_range, in_list.source_range):
        assert (span.start_time.to_seconds(), span.duration.to_seconds()) == pytest.approx((20, 10), abs=0.05)
    assert in_xml.available_range().duration.to_seconds() == pytest.approx(30, abs=0.05)
