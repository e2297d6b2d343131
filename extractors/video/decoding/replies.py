"""The decoding process's pipe to its parent."""

import os
import pickle
import time
from functools import cache
from typing import BinaryIO

from extractors.video.messages import Alive

_HEARTBEAT_SECONDS = 0.25
_last_sent = time.monotonic()


@cache
def reply_pipe() -> BinaryIO:
    """What was stdout. Whatever a library prints from now on must not land among the replies."""
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return pipe


def send(reply: object) -> None:
    global _last_sent
    pickle.dump(reply, reply_pipe(), protocol=5)
    reply_pipe().flush()
    _last_sent = time.monotonic()


def heartbeat() -> None:
    """Call this during long work, or the parent takes it for a hang. Reading packets does so by itself."""
    if time.monotonic() - _last_sent > _HEARTBEAT_SECONDS:
        send(Alive())
