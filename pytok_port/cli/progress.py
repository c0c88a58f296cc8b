"""A line on a terminal that says how much of a corpus has been read."""

import sys
import time

_MEGABYTE = 1_000_000
_SECONDS_BETWEEN_DRAWS = 0.2


class ProgressLine:
    """It is first drawn after a megabyte. `total` is None if the size is unknown."""

    def __init__(self, total: int | None, *, wanted: bool) -> None:
        self._total = total
        self._enabled = wanted and sys.stderr.isatty()
        self._next_draw = 0.0
        self._width = 0

    def show(self, done: int) -> None:
        if not self._enabled or done < _MEGABYTE or time.monotonic() < self._next_draw:
            return
        self._next_draw = time.monotonic() + _SECONDS_BETWEEN_DRAWS
        line = f"Read {done // _MEGABYTE:,} MB"
        if self._total:
            line += f" of {self._total // _MEGABYTE:,} ({done / self._total:.0%})"
        self._width = len(line)
        print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        """Call this before anything else is printed on the terminal."""
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)
            self._width = 0
