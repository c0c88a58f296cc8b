"""Reporting how far training is."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called with a phase ("count", "seed", "merge" or "prune"), the work done, and its total if known.
Progress = Callable[[str, int, int | None], None]

_TITLES = {"count": "Counting words", "seed": "Seeding", "merge": "Merging", "prune": "Pruning"}
_BAR_WIDTH = 30
_ERASE_LINE = "\x1b[K"


@contextmanager
def reporting(listener: Progress | None, *, bar: bool) -> Iterator[Progress]:
    """Report to `listener`, and with `bar` also to a terminal."""
    notify = listener or (lambda _phase, _done, _total: None)
    if not (bar and sys.stderr.isatty()):
        yield notify
        return
    # The bar is drawn here, as a worker's bundle has no rich.
    shown = None

    def report(phase: str, done: int, total: int | None) -> None:
        nonlocal shown
        start = "\r" if shown in (None, phase) else "\n\r"
        shown = phase
        sys.stderr.write(f"{start}{_ERASE_LINE}{_TITLES[phase]} {_amount(done, total)}")
        sys.stderr.flush()
        notify(phase, done, total)

    try:
        yield report
    finally:
        if shown:
            sys.stderr.write("\n\r")


def _amount(done: int, total: int | None) -> str:
    if not total:
        return f"{done:,}"
    filled = "#" * (_BAR_WIDTH * min(done, total) // total)
    return f"[{filled:<{_BAR_WIDTH}}] {done:,} of {total:,}"
