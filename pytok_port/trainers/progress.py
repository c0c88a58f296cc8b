"""Reporting how far training is."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called with a phase ("count", "seed", "merge" or "prune"), the work done, and its total if known.
Progress = Callable[[str, int, int | None], None]

_TITLES = {"count": "Counting words", "seed": "Seeding", "merge": "Merging", "prune": "Pruning"}


@contextmanager
def reporting(listener: Progress | None, *, bar: bool) -> Iterator[Progress]:
    """Report to `listener`, and with `bar` also to a terminal."""
    notify = listener or (lambda _phase, _done, _total: None)
    if not (bar and sys.stderr.isatty()):
        yield notify
        return
    from rich import console, progress  # noqa: PLC0415 - a worker that only serves never needs it

    with progress.Progress(console=console.Console(stderr=True)) as display:
        tasks: dict[str, progress.TaskID] = {}

        def report(phase: str, done: int, total: int | None) -> None:
            if phase not in tasks:
                tasks[phase] = display.add_task(_TITLES[phase], total=total)
            display.update(tasks[phase], completed=done, total=total)
            notify(phase, done, total)

        yield report
