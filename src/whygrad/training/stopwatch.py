"""The time that a run has had, without the night for which the laptop slept."""

import time

PAUSE = 30.0  # seconds


class Stopwatch:
    """Read at every step. A long gap between two readings is a pause, and only its beginning counts."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._last, self._longest = seconds, time.perf_counter(), PAUSE

    def read(self) -> float:
        now = time.perf_counter()
        gap, self._last = min(now - self._last, self._longest), now
        self._longest = max(self._longest, 2 * gap)  # Steps that really are this slow soon count in full.
        self._seconds += gap
        return self._seconds
