"""A run's figures as it goes: JSON Lines, and TensorBoard's events if asked for."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from extractors.storage.atomic import write_bytes
from workflows.workspace.errors import InputError

METRICS_FILE = "metrics.jsonl"


class MetricsLog:
    def __init__(self, folder: Path, tensorboard: bool) -> None:
        self._folder = folder
        self._summary_writer: Any = None
        if tensorboard:
            try:
                from torch.utils.tensorboard import SummaryWriter
            except ImportError as error:
                advice = 'pip install ".[tensorboard]" in the project\'s folder'
                raise InputError(f"TensorBoard needs the tensorboard extra: {advice}.") from error
            self._summary_writer = SummaryWriter

    def write(self, records: Sequence[dict[str, Any]]) -> None:
        """The file is written whole, so that steps done again after a crash don't stand in it twice."""
        write_bytes(self._folder / METRICS_FILE, "".join(json.dumps(record) + "\n" for record in records).encode())
        if self._summary_writer:
            newest = records[-1]
            with self._summary_writer(self._folder / "tensorboard", purge_step=newest["step"]) as writer:
                for part in ("train", "val"):
                    for name, value in newest.get(part, {}).items():
                        writer.add_scalar(f"{part}/{name}", value, newest["step"])


def read_records(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (folder / METRICS_FILE).read_text().splitlines()]
