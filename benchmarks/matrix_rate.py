"""Prints the GFLOP/s of a large float32 matrix product in torch: `python -m benchmarks.matrix_rate DEVICE`."""

import sys
import time

import torch


def main(device: str) -> None:
    side = 2048 if device == "cpu" else 8192
    matrix = torch.randn(side, side, device=device)
    seconds = []
    for _ in range(6):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        seconds.append(time.perf_counter() - started)
    print(2 * side**3 / min(seconds) / 1e9)


if __name__ == "__main__":
    main(sys.argv[1])
