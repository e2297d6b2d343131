"""What is transparent is laid over black, wherever the picture goes."""

import av
import numpy as np
import pytest

from extractors.recipe import Resize
from tests.video.kinds import ffmpeg
from tests.video.rows import decode

COLOUR = np.array([200, 120, 40])
FORMATS = {
    "png.mov": "-c:v png",
    "animation.mov": "-c:v qtrle",
    "prores_4444.mov": "-c:v prores_ks -profile:v 4444 -pix_fmt yuva444p10le",
    "ffv1.mkv": "-c:v ffv1 -pix_fmt yuva420p",
    "uncompressed.avi": "-c:v rawvideo -pix_fmt bgra",
    "vp8.webm": "-c:v libvpx -pix_fmt yuva420p -auto-alt-ref 0 -g 8",
    "vp9.webm": "-c:v libvpx-vp9 -pix_fmt yuva420p -deadline realtime -g 8",
    "sticker.gif": "-vf split[a][b];[a]palettegen[p];[b][p]paletteuse",
    "palette.mov": "-vf split[a][b];[a]palettegen[p];[b][p]paletteuse -c:v png",
}


def write_rgba(path, arguments, frames):
    (raw := path.with_suffix(".rgba")).write_bytes(frames.astype(np.uint8).tobytes())
    return ffmpeg(f"-f rawvideo -pix_fmt rgba -s 96x64 -r 10 -i IN {arguments}", raw, path)


def thirds(pixels):
    return pixels[pixels.shape[0] // 2, [pixels.shape[1] * sixth // 6 for sixth in (1, 3, 5)]]


@pytest.mark.parametrize("name", FORMATS)
def test_hidden_colours_stay_hidden(process, tmp_path, name):
    # A palette keeps no half transparency.
    alphas = np.array([0, 255 if "palette" in FORMATS[name] else 128, 255])
    frames = np.empty((20, 64, 96, 4))
    frames[..., :3], frames[..., 3] = COLOUR, alphas.repeat(32)
    frames[10:, :, :32, :3] = 255
    path = write_rgba(tmp_path / name, FORMATS[name], frames)

    pictures = [*decode(process, path, resize=Resize(size=32)).pixels[:, 0], *process.thumbnails(path, [0, 1.7], 32)]
    process.cut(path, 0.9, 1.5, tmp_path / "clip.mp4")
    process.preview(path, tmp_path / "preview.mp4")
    for written in ("clip.mp4", "preview.mp4"):
        with av.open(tmp_path / written) as container:
            pictures += [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]

    assert np.abs(np.stack([thirds(pixels) for pixels in pictures]) - alphas[:, None] / 255 * COLOUR).max() <= 8
    assert process.find_shot_boundary(path, 0.5, 1.5) is None
    assert not process.probe(path).plays_in_browser


def test_a_change_of_transparency_alone_is_a_cut(process, tmp_path):
    frames = np.full((20, 64, 96, 4), 255)
    frames[:10, ..., 3] = 0
    assert process.find_shot_boundary(
        write_rgba(tmp_path / "title.mov", "-c:v png", frames), 0.5, 1.5
    ) == pytest.approx(1)


def test_an_unused_fourth_byte_is_not_transparency(process, tmp_path):
    frames = np.broadcast_to([*COLOUR, 0], (10, 64, 96, 4))
    path = write_rgba(tmp_path / "screen.avi", FORMATS["uncompressed.avi"], frames)
    assert (decode(process, path).pixels == COLOUR).all()
