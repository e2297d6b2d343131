"""The decoding process: requests come on stdin, replies go to stdout. Only it ever loads a decoder."""

import ctypes
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pkgutil import resolve_name

from extractors.errors import VideoError
from extractors.processes import end_with
from extractors.video.messages import Alive, Decode, FindShotBoundary, Finished, Request, Thumbnails, Transcode

_HEARTBEAT_SECONDS = 0.25
_PR_SET_PDEATHSIG = 1


class _Replies:
    def __init__(self) -> None:
        # Whatever a library prints must not land among the replies.
        self._pipe = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._last_sent = time.monotonic()
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # A larger pipe only saves some switching between the processes.
                fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, 1 << 20)

    def send(self, reply: object) -> None:
        pickle.dump(reply, self._pipe, protocol=5)
        self._pipe.flush()
        self._last_sent = time.monotonic()

    def heartbeat(self) -> None:
        if time.monotonic() - self._last_sent > _HEARTBEAT_SECONDS:
            self.send(Alive())


def main(threads: int, parent_pid: int) -> None:
    # Decoders release the interpreter's lock, so this works even when they hang.
    end_with(parent_pid)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    replies = _Replies()
    # Stdin is read only between requests: on Windows, a thread that waits on it can hang the loading of a DLL.
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        request = pickle.load(sys.stdin.buffer)
        try:
            for reply in _answer(request, threads, replies.heartbeat):
                replies.send(reply)
        except VideoError as error:
            replies.send(Finished(str(error)))
        except Exception as error:
            cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
            work = "writing a video from it" if isinstance(request, Transcode) else "decoding"
            replies.send(Finished(f"{work} failed ({cause.splitlines()[0]})."))
        else:
            replies.send(Finished())


def _answer(request: Request, threads: int, heartbeat: Callable[[], None]) -> Iterator[object]:
    if request.handler:
        yield from resolve_name(f"{__package__}.{request.handler}")(request, threads, heartbeat)
        return
    # Imported here so that a broken installation is reported to the parent like any other failure.
    from extractors.video.decoding.source import Source

    source = Source(request.path, threads, heartbeat, request.frame_rate)
    if isinstance(request, Decode):
        from extractors.video.decoding.windows import decode_rows

        yield from decode_rows(source, request)
    elif isinstance(request, Thumbnails):
        from extractors.video.decoding.thumbnails import thumbnails

        yield thumbnails(source, request.times_seconds, request.height)
    elif isinstance(request, FindShotBoundary):
        from extractors.video.decoding.shot_boundaries import find_shot_boundary

        yield find_shot_boundary(source, request.start_seconds, request.end_seconds)
    elif isinstance(request, Transcode):
        from extractors.video.decoding.transcode import transcode

        transcode(source, request)
    elif source.length_needs_measuring:
        from extractors.video.decoding.index import read_index

        yield replace(source.info, duration_seconds=read_index(source).duration_seconds)
    else:
        yield source.info


if __name__ == "__main__":
    main(threads=int(sys.argv[1]), parent_pid=int(sys.argv[2]))
