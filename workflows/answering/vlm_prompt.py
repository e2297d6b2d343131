"""What a video language model is asked, and how its reply is read."""

import base64
import io
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from grounding.moments import Span
from workflows.answering.vlm_client import VlmError


def question(query: str) -> str:
    return (
        f"When does this happen: {json.dumps(query, ensure_ascii=False)}\n"
        'Reply with JSON alone: {"moments": [[start, end], ...]} in seconds, or {"moments": []} if it does not.'
    )


def content(query: str, times_seconds: Sequence[float], frames: Sequence[np.ndarray]) -> list[Any]:
    parts: list[Any] = []
    for time, frame in zip(times_seconds, frames, strict=True):
        parts += [{"type": "text", "text": f"{time} s:"}, {"type": "image_url", "image_url": {"url": _data_url(frame)}}]
    return [*parts, {"type": "text", "text": question(query)}]


def parse_reply(reply: str, shown: Sequence[Span]) -> list[Span]:
    try:
        return [(float(start), float(end)) for start, end in json.loads(re.findall(r"\{.*\}", reply)[-1])["moments"]]
    except (ValueError, TypeError, LookupError) as error:
        raise VlmError("gave a reply that can't be read.") from error


def _data_url(frame: np.ndarray) -> str:
    from PIL import Image

    Image.fromarray(frame).save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
