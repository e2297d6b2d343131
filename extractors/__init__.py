"""The world to tensors: decoders, backbones and word vectors. Internal: programs use the `pipeline` package."""

import os

# ONNX Runtime reads this when it is imported, which is always after this package.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
