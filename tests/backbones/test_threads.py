import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info

from extractors import threads


def test_a_product_in_parts_is_the_whole_product(monkeypatch):
    monkeypatch.setattr(threads, "_usable_threads", lambda: 3)
    random, workers = np.random.default_rng(0), set()
    matrix, vector = random.normal(size=(1001, 512)), random.normal(size=512)

    def work(rows):
        workers.add(threading.get_ident())
        return matrix[rows] @ vector

    np.testing.assert_allclose(threads.in_parts(work, matrix), matrix @ vector)
    assert len(workers) > 1


@pytest.mark.parametrize(("is_small_work", "expected"), [(False, 3), (True, 1)])
def test_torch_keeps_within_a_containers_limit(is_small_work, expected, monkeypatch):
    monkeypatch.setattr(threads, "_usable_threads", lambda: 3)
    before = torch.get_num_threads()
    torch.set_num_threads(8)
    try:
        with threads.torch_threads(is_small_work):
            assert torch.get_num_threads() == expected
        assert torch.get_num_threads() == 8
    finally:
        torch.set_num_threads(before)


@pytest.mark.skipif(sys.platform != "linux", reason="only there does torch use GNU OpenMP")
@pytest.mark.parametrize(("own", "spins"), [({}, "2000"), ({"OMP_WAIT_POLICY": "PASSIVE"}, "0")])
def test_openmp_spins_briefly_unless_the_user_has_chosen(own, spins):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("GOMP_", "OMP_WAIT"))}
    environment = inherited | own | {"OMP_DISPLAY_ENV": "verbose"}
    # OpenMP reads its settings when it is loaded. Loading torch's copy alone saves the seconds that torch takes.
    library = next(one["filepath"] for one in threadpool_info() if one["prefix"] == "libgomp")
    code = f"import pipeline, ctypes; ctypes.CDLL({library!r})"
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert f"GOMP_SPINCOUNT = '{spins}'" in done.stderr
