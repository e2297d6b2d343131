"""Words with their times, out of a video: subtitles, recognised speech, and text on screen."""

import os

# ONNX Runtime reads this when it is imported, which is always after this package.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
