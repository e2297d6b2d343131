"""Video files to frames, in a child process that can be killed. Importing this loads no decoder."""

from extractors.video.messages import Decoded, DecoderName, VideoInfo, Windows
from extractors.video.process import DecoderProcess

__all__ = ["Decoded", "DecoderName", "DecoderProcess", "VideoInfo", "Windows"]
