"""Which files are read and written, and the limits on them."""

# Pictures as a camera's encoder gives them, with no container and so with no timestamps.
BARE_STREAM_SUFFIXES = frozenset({".h264", ".264", ".avc", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"})
ASSUMED_FRAME_RATE = 25
ASSUMED_FRAME_RATE_WARNING = f"{ASSUMED_FRAME_RATE} frames a second were assumed"

VIDEO_SUFFIXES = frozenset(
    {
        *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v"),
        *(".mkv", ".webm"),
        *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob"),
        *(".avi", ".wmv", ".asf", ".flv", ".ogv", ".mxf", ".dv", ".y4m", ".gif"),
        *BARE_STREAM_SUFFIXES,
    }
)
AUDIO_SUFFIXES = frozenset(
    {".mp3", ".wav", ".flac", ".aac", ".m4a", ".m4b", ".ogg", ".oga", ".opus", ".mka", ".wma", ".aif", ".aiff"}
)
SUBTITLE_SUFFIXES = frozenset({".srt", ".vtt", ".ass", ".ssa"})

JPEG_DEMUXERS = ("mjpeg", "jpeg_pipe", "mpjpeg")
BARE_DEMUXERS = ("h264", "hevc", *JPEG_DEMUXERS)
# FFmpeg's readers of files that hold their own pictures. Playlists, scripts and image patterns name other files or
# hosts, so theirs are left out. The last few read sound alone.
DEMUXERS = (
    *("mov", "matroska", "mpegts", "mpeg", "avi", "asf", "flv", "ogg", "mxf", "dv", "yuv4mpegpipe", "gif"),
    *("nut", "ivf", "rm", "m4v", "mpegvideo"),
    *BARE_DEMUXERS,
    *("mp3", "wav", "flac", "aac", "aiff"),
)

# The muxer, the video encoder and the audio encoder of a cut clip.
CLIP_FORMATS = {
    ".mp4": ("mp4", "libx264", "aac"),
    ".m4v": ("mp4", "libx264", "aac"),
    ".mov": ("mov", "libx264", "aac"),
    ".mkv": ("matroska", "libx264", "aac"),
    ".webm": ("webm", "libvpx-vp9", "libopus"),
}
CLIP_SUFFIXES = tuple(CLIP_FORMATS)
CLIP_COMMENT = "Cut by moment-pipeline"

MAX_FRAME_PIXELS = 8192 * 8192
MAX_DURATION_HOURS = 72
MAX_SAMPLED_FRAMES = 20_000_000
