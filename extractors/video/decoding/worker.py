"""The decoding process: requests come on stdin, replies go to stdout. Only it ever loads a decoder."""

import ctypes
import pickle
import signal
import sys
from contextlib import suppress
from pkgutil import resolve_name

from extractors.errors import VideoError
from extractors.processes import end_with
from extractors.video.decoding.replies import reply_pipe, send
from extractors.video.messages import Finished

_PR_SET_PDEATHSIG = 1


def main(parent_pid: int) -> None:
    # Decoders release the interpreter's lock, so this works even when they hang.
    end_with(parent_pid)
    pipe = reply_pipe()
    if sys.platform == "linux":
        import fcntl

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):  # A larger pipe only saves some switching between the processes.
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
    # Stdin is read only between requests: on Windows, a thread that waits on it can hang the loading of a DLL.
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        request = pickle.load(sys.stdin.buffer)
        try:
            # Imported here so that a broken installation is reported to the parent like any other failure.
            handler = resolve_name(f"{__package__}.{request.handler}")
            for reply in handler(request.file, *request.arguments) or ():
                send(reply)
        except VideoError as error:
            send(Finished(str(error)))
        except Exception as error:
            cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
            work = "writing a video from it" if request.handler.startswith("transcode:") else "decoding"
            send(Finished(f"{work} failed ({cause.splitlines()[0]})."))
        else:
            send(Finished())


if __name__ == "__main__":
    main(parent_pid=int(sys.argv[1]))
