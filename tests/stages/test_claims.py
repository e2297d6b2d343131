import os
import sys
import threading
import time
from pathlib import Path

import pytest

from extractors.storage import atomic
from workflows.workspace import claims
from workflows.workspace.claims import Claims, locked


def test_of_two_takers_that_both_saw_a_claim_lapse_only_one_gets_it(tmp_path, monkeypatch):
    (tmp_path / "video").write_text("elsewhere-1 0.0\n")
    os.utime(tmp_path / "video", (0, 0))
    first, second, has_lapsed, taken = Claims(tmp_path), Claims(tmp_path), claims.has_lapsed, []

    def overtaken(path):
        lapsed = has_lapsed(path)
        monkeypatch.setattr(claims, "has_lapsed", has_lapsed)
        taken.append(second.take("video"))
        return lapsed

    monkeypatch.setattr(claims, "has_lapsed", overtaken)
    with first, second:
        taken.append(first.take("video"))
    assert taken == [True, False]


def test_a_lock_holds_also_when_its_owner_is_silent(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "_SILENCE_SECONDS", -1)
    with locked(tmp_path, "labels"), pytest.raises(TimeoutError), locked(tmp_path, "labels", wait=False):
        pass
    assert claims.live_claims(tmp_path) == {}


def test_no_update_is_lost_under_a_lock(tmp_path):
    (counter := tmp_path / "counter").write_text("0")

    def add_one():
        with locked(tmp_path / "claims", "counter"):
            count = int(counter.read_text())
            time.sleep(0.01)
            counter.write_text(str(count + 1))

    threads = [threading.Thread(target=add_one) for _ in range(8)]
    for act in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            act(thread)
    assert counter.read_text() == "8"


def test_on_windows_a_file_that_is_open_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(13, "in use")] * 2, Path.replace

    def in_use_at_first(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    assert atomic.process_has_ended(atomic.this_process()) is False
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(Path, "replace", in_use_at_first)
    atomic.write_bytes(tmp_path / "labels.csv", b"new")
    assert (tmp_path / "labels.csv").read_bytes() == b"new"
    assert atomic.process_has_ended(atomic.this_process().rpartition("-")[0] + "-99999999") is True
