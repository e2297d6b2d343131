"""A detached child is spared Ctrl-C, and ends with its parent without any help from the kernel or a pipe."""

import os
import runpy
import signal
import subprocess
import sys

import psutil
import pytest

from extractors import processes
from tests.video.test_process import has_ended

CHILD = """
import sys, time
from extractors.processes import end_with
end_with(int(sys.argv[1]))
print("ready", flush=True)
time.sleep(60)
"""
PARENT = """
import os, signal, subprocess, sys, time
from extractors.processes import DETACHED
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
subprocess.Popen([sys.executable, "-c", sys.argv[1], str(os.getpid())], **DETACHED)
time.sleep(60)
"""


@pytest.mark.parametrize("reaped", [True, False])
def test_a_child_survives_ctrl_c_but_not_its_parent(reaped):
    command = [sys.executable, "-c", PARENT, CHILD]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **processes.DETACHED) as parent:
        try:
            assert parent.stdout.readline() == b"ready\n"
            (child,) = psutil.Process(parent.pid).children()
            os.killpg(parent.pid, signal.SIGINT)
            assert parent.stdout.readline() == b"interrupted\n"
            with pytest.raises(psutil.TimeoutExpired):
                child.wait(0.6)
            assert child.status() != psutil.STATUS_ZOMBIE
        finally:
            parent.kill()
        if reaped:
            parent.wait()
        assert has_ended(child)


def test_a_child_whose_parent_is_gone_already_ends():
    with subprocess.Popen([sys.executable, "-c", ""]) as gone:
        pass
    ended = subprocess.run([sys.executable, "-c", CHILD, str(gone.pid)], capture_output=True, timeout=30)
    assert (ended.returncode, ended.stderr) == (1, b"")


def test_on_windows_the_child_gets_a_process_group(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    assert runpy.run_path(processes.__file__)["DETACHED"] == {"creationflags": 0x200}
