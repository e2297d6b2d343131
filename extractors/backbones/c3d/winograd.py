"""A 3x3x3 convolution in about a fifth of the multiplications (Winograd's method, as in Lavin and Gray 2016).

Along time and height, a tile of n outputs is a product of polynomials, found from its values at n + 2 points in place
of 3n products. Along the width an ordinary 3-tap convolution remains, one for each pair of points, and those are large
enough for oneDNN to run at full speed. Volumes are float32 (T, H, W, C).
"""

import threading

import numpy as np
import torch
from torch import Tensor

from extractors.backbones.kernels import Precision, make_convolution

# Small points and their reciprocals keep rounding errors low. One more point lies at infinity.
_POINTS = (0, 1, -1, 0.5, -0.5, 2, -2, -0.25, 4)


class Scratch(threading.local):
    """Each thread's buffers, kept between windows: fresh memory costs a page fault for every 4 kB."""

    def __init__(self) -> None:
        self._buffers: dict[str, Tensor] = {}

    def __call__(self, name: str, *shape: int) -> Tensor:
        size = int(np.prod(shape))
        if name not in self._buffers or len(self._buffers[name]) < size:
            self._buffers[name] = torch.empty(size)
        return self._buffers[name][:size].view(shape)


class WinogradConvolution:
    """Pads by 1 and adds no bias. `tile` (frames, rows) must divide the first two sides of `volume`.

    `precision` is that of the products. The transforms magnify their rounding errors, and larger tiles do so more.
    """

    def __init__(
        self, weight: Tensor, volume: tuple[int, ...], tile: tuple[int, int], scratch: Scratch, precision: Precision
    ) -> None:
        frames, height, width = volume
        self._scratch = scratch
        self._outputs = len(weight)
        time_in, time_weights, self._time_out = _transforms(tile[0])
        height_in, height_weights, self._height_out = _transforms(tile[1])
        self._time_tiles, self._height_tiles = _padded_tiles(time_in, frames), _padded_tiles(height_in, height)
        strips = frames // tile[0] * height // tile[1]
        taps = weight.permute(3, 2, 0, 1, 4).contiguous()
        self._convolutions = [
            [
                make_convolution(kernel[:, :, None], (strips, weight.shape[1], 1, width), precision)
                for kernel in torch.tensordot(time_weights, torch.tensordot(height_point, taps, 1), 1)
            ]
            for height_point in height_weights
        ]

    def __call__(self, volume: Tensor) -> Tensor:
        """The result lies in scratch memory, until this thread's next call."""
        frames, height, width, inputs = volume.shape
        rows, points = self._height_out.shape
        tiles = height // rows
        spread = self._scratch("spread", points, frames, tiles, width * inputs)
        for tile, (transform, part) in enumerate(self._height_tiles):
            values = volume[:, part].flatten(2)
            torch.bmm(transform.expand(frames, -1, -1), values, out=spread[:, :, tile].transpose(0, 1))

        time_tiles, time_points = self._time_tiles, self._time_out.shape[1]
        before = self._scratch("before", time_points, len(time_tiles), tiles * width * inputs)
        after = self._scratch("after", time_points, len(time_tiles), tiles * width * self._outputs)
        products = self._scratch("products", points, len(time_tiles), len(self._time_out), after.shape[2])
        for point, convolutions in enumerate(self._convolutions):
            for tile, (transform, part) in enumerate(time_tiles):
                torch.mm(transform, spread[point, part].flatten(1), out=before[:, tile])
            sources = before.view(len(convolutions), -1, 1, width, inputs).permute(0, 1, 4, 2, 3)
            targets = after.view(len(convolutions), -1, 1, width, self._outputs).permute(0, 1, 4, 2, 3)
            for convolve, source, target in zip(convolutions, sources, targets, strict=True):
                target.copy_(convolve(source))
            for tile in range(len(time_tiles)):
                torch.mm(self._time_out, after[:, tile], out=products[point, tile])

        result = self._scratch("result", frames * tiles, rows, width * self._outputs)
        by_tile = products.view(points, frames * tiles, -1).transpose(0, 1)
        torch.bmm(self._height_out.expand(len(by_tile), -1, -1), by_tile, out=result)
        return result.view(frames, height, width, self._outputs)


def _padded_tiles(transform: Tensor, length: int) -> list[tuple[Tensor, slice]]:
    """For each tile along an axis: the transform without the columns that would meet padding, and what it reads."""
    points = len(transform)
    return [
        (transform[:, max(-start, 0) : length - start], slice(max(start, 0), start + points))
        for start in range(-1, length - 1, points - 2)
    ]


def _transforms(outputs: int) -> tuple[Tensor, Tensor, Tensor]:
    """Matrices such that `out @ ((into @ tile) * (weights @ taps))` correlates `outputs + 2` values with 3 taps."""

    def values_at_points(coefficients: int) -> np.ndarray:
        finite = np.vander(np.array(_POINTS[: outputs + 1], float), coefficients, increasing=True)
        return np.vstack([finite, np.eye(coefficients)[-1]])

    into, weights, out = (
        np.linalg.inv(values_at_points(outputs + 2)).T,
        values_at_points(3),
        values_at_points(outputs).T,
    )
    return (
        torch.tensor(into).float().contiguous(),
        torch.tensor(weights).float(),
        torch.tensor(out).float().contiguous(),
    )
