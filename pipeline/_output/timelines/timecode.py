"""SMPTE timecode at any frame rate, drop-frame or not."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

_TIMECODE = re.compile(r"(\d\d)[:;](\d\d)[:;](\d\d)([:;.,])(\d{1,3})")


@dataclass(frozen=True)
class Timebase:
    rate: Fraction
    drop_frame: bool = False

    @classmethod
    def starting_at(cls, timecode: str | None, rate: Fraction) -> tuple[Self, int]:
        """The timebase of a file with this timecode, and its first frame's number. Without one, that is 0."""
        timebase = cls(rate)
        if not (match := _TIMECODE.fullmatch((timecode or "").strip())):
            return timebase, 0
        if match[4] != ":" and timebase.nominal % 30 == 0:
            # Some phones write drop-frame timecode on a flat 30 frames a second, which editors then take as 29.97.
            timebase = cls(Fraction(timebase.nominal * 1000, 1001), drop_frame=True)
        minutes = int(match[1]) * 60 + int(match[2])
        labels = (minutes * 60 + int(match[3])) * timebase.nominal + int(match[5])
        return timebase, labels - timebase._dropped * (minutes - minutes // 10)

    @property
    def nominal(self) -> int:
        """Frames to a second of timecode. At 29.97 that is 30, so non-drop timecode lags a clock."""
        return max(1, round(self.rate))

    @property
    def is_ntsc(self) -> bool:
        return self.rate == Fraction(self.nominal * 1000, 1001)

    @property
    def is_standard(self) -> bool:
        """Whether timecode can count at this rate. Editors would take any other for the nearest whole one."""
        return self.is_ntsc or self.rate == self.nominal

    @property
    def name(self) -> str:
        return f"{float(self.rate):.5g}"

    @property
    def _dropped(self) -> int:
        """How many numbers are skipped at the start of each minute but every tenth."""
        return self.nominal // 15 if self.drop_frame else 0

    def timecode(self, frame: int) -> str:
        minute = 60 * self.nominal - self._dropped
        tens, rest = divmod(frame, 10 * minute + self._dropped)
        frame += self._dropped * (9 * tens + max(0, rest - self._dropped) // minute)
        seconds, frames = divmod(frame, self.nominal)
        separator = ";" if self.drop_frame else ":"
        return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{separator}{frames:02}"
