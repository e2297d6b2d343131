"""Video files to frames, in a child process that can be killed. Importing this loads no decoder."""

from extractors.video.formats import ASSUMED_FRAME_RATE_WARNING, BARE_STREAM_SUFFIXES, CLIP_SUFFIXES, VIDEO_SUFFIXES
from extractors.video.messages import Decoded, DecoderName, VideoInfo, Windows
from extractors.video.process import DecoderProcess

__all__ = [
    "ASSUMED_FRAME_RATE_WARNING",
    "BARE_STREAM_SUFFIXES",
    "CLIP_SUFFIXES",
    "VIDEO_SUFFIXES",
    "Decoded",
    "DecoderName",
    "DecoderProcess",
    "VideoInfo",
    "Windows",
]
