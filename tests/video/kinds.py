"""The same four seconds of clock frames, in every kind of file that people bring."""

import shlex
import shutil
import struct
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import av
import pytest

from tests.support.videos import write_video

FPS = 30
SIZE = (96, 64)
H264 = "-c:v libx264 -preset veryfast -g 20"
HEVC = "-c:v libx265 -preset ultrafast -x265-params keyint=20:log-level=none:pools=none"
VARIABLE_RATE = f"-vf \"select='lt(t,2)+not(mod(n,6))+eq(n,119)'\" -fps_mode vfr {H264}"
TAGGED_709 = "setparams=color_primaries=bt709:color_trc=bt709:colorspace=bt709:range=tv"
TO_709 = f"scale=out_color_matrix=bt709,{TAGGED_709}"


def ffmpeg(arguments, source, destination):
    """Run ffmpeg with `arguments`, in which IN stands for the source."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs the ffmpeg program to make its video")
    words = [str(source) if word == "IN" else word for word in shlex.split(arguments)]
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *words, str(destination)], check=True)
    return destination


def with_display_matrix(source, destination, degrees, mirrored=False):
    """A copy that tells players to turn it counter-clockwise, and then to mirror it."""
    with av.open(source) as reading, av.open(destination, "w") as writing:
        copies = [writing.add_stream_from_template(stream) for stream in reading.streams]
        copies[0].set_display_rotation(degrees, hflip=mirrored)
        for packet in reading.demux():
            if packet.size:
                packet.stream = copies[packet.stream.index]
                writing.mux(packet)
    return destination


def turned(arguments, degrees, mirrored=False):
    def make(base, path):
        stored = ffmpeg(f"-i IN {arguments}", base, path.with_stem("stored"))
        with_display_matrix(stored, path, degrees, mirrored)

    return make


def two_sizes(base, path):
    """Two recordings joined end to end: the second is larger, and its clock starts again."""
    first = ffmpeg(f"-i IN -t 2 {H264}", base, path.with_name("first.ts"))
    second = ffmpeg(f"-ss 2 -i IN -s 192x128 {H264}", base, path.with_name("second.ts"))
    path.write_bytes(first.read_bytes() + second.read_bytes())


def two_sizes_in_mp4(base, path):
    two_sizes(base, joined := path.with_suffix(".ts"))
    ffmpeg("-i IN -c copy", joined, path)


def cover_art(base, path):
    cover = ffmpeg("-f lavfi -i color=blue:s=200x200 -frames:v 1", base, path.with_name("cover.png"))
    ffmpeg(f"-i {shlex.quote(str(cover))} -i IN -map 0 -map 1 -c copy -disposition:0 attached_pic", base, path)


def starting_between_key_frames(base, path):
    """A recording of a broadcast, switched on shortly before the key frame at 1 s."""
    ffmpeg("-i IN -ss 0.5 -c copy -copyinkf", base, path)


def legacy_tags(base, path):
    ffmpeg("-i IN -c:v mpeg4 -q:v 2 -metadata title=caf_", base, path)
    path.write_bytes(path.read_bytes().replace(b"caf_", b"caf\xe9"))


def clean_aperture(base, path):
    """Margins of 24, 8, 16 and 0 pixels, which only a `clap` box hides."""
    data = bytearray(ffmpeg(f"-i IN -vf pad=128:80:24:16:green {H264}", base, path).read_bytes())
    place = data.rindex(b"avcC") - 4
    for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        size = slice(at := data.rindex(parent, 0, place) - 4, at + 4)
        data[size] = (int.from_bytes(data[size]) + 40).to_bytes(4)
    data[place:place] = struct.pack(">I4s8i", 40, b"clap", 96, 1, 64, 1, 8, 1, 8, 1)
    path.write_bytes(data)


def pixel_crop(base, path):
    clean_aperture(base, stored := path.with_suffix(".mov"))
    with_display_matrix(stored, path, 0)


def hdr(transfer):
    convert = f"{TO_709},zscale=p=bt2020:t={transfer}:m=bt2020nc:npl=203,format=yuv420p10le"
    return f"-i IN -vf {convert} {HEVC} -color_primaries bt2020 -color_trc {transfer} -colorspace bt2020nc"


@dataclass(frozen=True)
class Kind:
    # ffmpeg's arguments, or a function of the base video and the new path.
    recipe: str | Callable
    # What `auto` uses where decord is installed.
    decoder: str = "pyav"
    seconds: float = 4.0
    # Where the sound outlasts the picture.
    sound_seconds: float | None = None
    # The time that the first shown frame spells.
    first_seconds: float = 0.0
    # The longest that a frame stays on screen.
    frame_seconds: float = 1 / FPS
    colour_error: int = 6

    def make(self, base, path):
        if callable(self.recipe):
            self.recipe(base, path)
        else:
            ffmpeg(self.recipe, base, path)
        return path


KINDS = {
    "h264.mp4": Kind(shutil.copy, "decord"),
    "h264.mov": Kind("-i IN -c copy", "decord"),
    "h264.mkv": Kind("-i IN -c copy"),
    "h264.ts": Kind("-i IN -c copy"),
    "h264.mpg": Kind(f"-i IN {H264} -crf 5 -bf 3 -b_strategy 0 -f vob"),
    "h264.flv": Kind("-i IN -c copy"),
    "h264_b_frames.avi": Kind(f"-i IN {H264} -bf 3 -b_strategy 0"),
    "bare_stream.h264": Kind("-i IN -c copy"),
    "fragmented.mp4": Kind("-i IN -c copy -movflags frag_keyframe+empty_moov"),
    "hevc.mp4": Kind(f"-i IN {HEVC}"),
    "hevc.ts": Kind(f"-i IN {HEVC}"),
    "vp8.webm": Kind("-i IN -c:v libvpx -g 20 -deadline realtime"),
    "vp9.webm": Kind("-i IN -c:v libvpx-vp9 -g 20 -deadline realtime"),
    "av1.mp4": Kind("-i IN -c:v libaom-av1 -cpu-used 8 -usage realtime -g 20"),
    "mpeg4.mp4": Kind("-i IN -c:v mpeg4 -q:v 2 -bf 2"),
    "mpeg4_b_frames.avi": Kind("-i IN -c:v mpeg4 -q:v 2 -bf 2"),
    "xvid_packed.avi": Kind("-i IN -c:v libxvid -q:v 2 -bf 2", seconds=4 - 2 / FPS),
    "mjpeg.avi": Kind("-i IN -c:v mjpeg -q:v 2"),
    "legacy_tags.avi": Kind(legacy_tags),
    "mpeg2.mpg": Kind("-i IN -c:v mpeg2video -q:v 2 -bf 2"),
    "windows_media.wmv": Kind("-i IN -c:v msmpeg4 -q:v 2 -g 1"),
    "prores.mov": Kind("-i IN -c:v prores"),
    "animation.gif": Kind("-i IN -vf split[a][b];[a]palettegen[p];[b][p]paletteuse", frame_seconds=0.04),
    "turned_90.mp4": Kind(turned(f"-vf transpose=clock {H264}", 90)),
    "turned_180.mp4": Kind(turned(f"-vf hflip,vflip {H264}", 180)),
    "turned_270.mov": Kind(turned(f"-vf transpose=cclock {H264}", 270)),
    "mirrored.mp4": Kind(turned(f"-vf hflip {H264}", 0, mirrored=True)),
    "turned_and_mirrored.mp4": Kind(turned(f"-vf hflip,transpose=clock {H264}", 90, mirrored=True)),
    "turned_wide_pixels.mp4": Kind(turned(f"-vf transpose=clock,scale=32:96,setsar=2 {H264}", 90)),
    "variable_rate.mp4": Kind(f"-i IN {VARIABLE_RATE} -bf 0", "decord", frame_seconds=0.2),
    "variable_rate.mkv": Kind(f"-i IN {VARIABLE_RATE}", frame_seconds=0.2),
    "late_start.mp4": Kind("-i IN -c copy -output_ts_offset 10"),
    "late_start.mkv": Kind("-i IN -c copy -output_ts_offset 10"),
    "clock_wraps.ts": Kind("-i IN -c copy -output_ts_offset 95440"),
    "sound_starts_first.mkv": Kind("-itsoffset 1 -i IN -f lavfi -i sine=d=5 -c:v copy -c:a aac"),
    "no_key_frame_first.ts": Kind(starting_between_key_frames, seconds=3, first_seconds=1),
    "edit_list.mp4": Kind("-ss 1.5 -i IN -c copy", seconds=2.5, first_seconds=1.5),
    "open_gop.mp4": Kind("-i IN -c:v libx264 -x264-params open-gop=1:keyint=20:bframes=8:b-adapt=0:scenecut=0"),
    "intra_refresh.mp4": Kind("-i IN -c:v libx264 -x264-params intra-refresh=1:keyint=20:scenecut=0"),
    "wide_pixels.mp4": Kind(f"-i IN -vf scale=64:64,setsar=3/2 {H264}", "decord"),
    "very_narrow.mp4": Kind(f"-i IN -vf scale=48:32 {H264}"),
    "bt709.mp4": Kind(f"-i IN -vf {TO_709} {H264} -colorspace bt709", "decord"),
    "bt709.mkv": Kind(f"-i IN -vf {TO_709} {H264} -colorspace bt709"),
    "full_range.mp4": Kind(f"-i IN -pix_fmt yuvj420p {H264}"),
    "full_range.webm": Kind("-i IN -vf scale=out_range=pc -color_range pc -c:v libvpx-vp9 -deadline realtime"),
    "interlaced.mp4": Kind(f"-i IN -vf interlace=lowpass=0 -flags +ildct+ilme {H264}", frame_seconds=2 / FPS),
    "ten_bit.mp4": Kind(f"-i IN -pix_fmt yuv420p10le {H264}"),
    # Read without tone mapping, these two are off by 80 and 55.
    "hdr_pq.mp4": Kind(hdr("smpte2084"), colour_error=15),
    "hdr_hlg.mov": Kind(hdr("arib-std-b67"), colour_error=25),
    "odd_size.webm": Kind("-i IN -vf scale=99:67,setsar=1 -c:v libvpx-vp9 -deadline realtime"),
    "size_change.ts": Kind(two_sizes),
    "size_change.mp4": Kind(two_sizes_in_mp4),
    "cover_art.mp4": Kind(cover_art),
    "no_duration.webm": Kind("-i IN -c:v libvpx -g 20 -deadline realtime -live 1"),
    "long_sound.mkv": Kind("-i IN -f lavfi -i sine=d=7 -c:v copy -c:a pcm_s16le", sound_seconds=7),
    "long_sound.mp4": Kind("-i IN -f lavfi -i sine=d=6.912:r=48000 -c:v copy", "decord", sound_seconds=6.912),
    "padded_sound.mkv": Kind("-i IN -f lavfi -i sine=d=4.5 -c:v copy -c:a aac"),
    "clean_aperture.mov": Kind(clean_aperture),
    "pixel_crop.mkv": Kind(pixel_crop),
    "five_frames.mp4": Kind(f"-i IN -frames:v 5 {H264}", "decord", seconds=5 / FPS),
    "one_frame.mkv": Kind(f"-i IN -frames:v 1 {H264}", seconds=1 / FPS),
}


def write_base(path, seconds=4):
    options = {"x264-params": "keyint=30:scenecut=0:bframes=3:b-adapt=0", "crf": "12"}
    return write_video(path, seconds, FPS, SIZE, options=options, container_options={"movflags": "+faststart"})
