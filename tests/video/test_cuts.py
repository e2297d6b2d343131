import numpy as np
import pytest

from tests.support.videos import write_video

# Brightness over time, and the cut between 1.5 s and 2.5 s.
CASES = {
    "a cut": (lambda time: 200 if time >= 1.72 else 40, 1.72),
    "a cut on the last frame": (lambda time: 200 if time >= 2.48 else 40, 2.48),
    "a cut amid a fade": (lambda time: 30 * time + (120 if time >= 2.2 else 0), 2.2),
    "a cut outside": (lambda time: 200 if time >= 2.6 else 40, None),
    "a fade": (lambda time: np.interp(time, [1.6, 2.2], [0, 250]), None),
    "a flash": (lambda time: 250 if 2 <= time < 2.1 else 40, None),
    "stillness": (lambda time: 90, None),
}


@pytest.mark.parametrize("suffix", [".mp4", ".ts"])
@pytest.mark.parametrize("case", CASES)
def test_only_a_single_abrupt_change_is_a_cut(process, tmp_path, case, suffix):
    brightness, expected = CASES[case]
    path = write_video(tmp_path / f"v{suffix}", 4, 25, draw=lambda t, _: np.full((64, 96, 3), brightness(t), np.uint8))
    assert process.find_shot_boundary(path, 1.5, 2.5) == (expected and pytest.approx(expected))
