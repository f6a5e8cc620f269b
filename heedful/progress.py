"""Progress goes to standard error, so that standard output holds only results."""

import time
from collections.abc import Iterable, Iterator
from typing import Self, TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, track

T = TypeVar("T")
SECONDS_BETWEEN_LINES = 30

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Shows a bar on a terminal, and nothing in a log."""
    yield from track(items, description, total, console=console, transient=True, disable=not console.is_terminal)


class Meter:
    """For a long job: a bar on a terminal, and in a log a line now and then."""

    def __init__(self, description: str, total: int) -> None:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        self.bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self.task, self.said = self.bar.add_task(description, total=total), time.monotonic()

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if console.is_terminal:
            self.bar.stop()

    def advance(self, steps: int) -> None:
        self.bar.advance(self.task, steps)
        if not console.is_terminal and time.monotonic() - self.said > SECONDS_BETWEEN_LINES:
            task, self.said = self.bar.tasks[0], time.monotonic()
            say(f"{task.description}: {task.completed:,} of {task.total:,}")
