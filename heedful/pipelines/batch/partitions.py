"""An input as a stream of partitions: runs of request lines, or all the rows of some people."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from heedful.errors import UserError
from heedful.ragged import Ints
from heedful.tables.files import opened, opened_text
from heedful.tables.limits import bounded_lines
from heedful.tasks.rows import Rows

# An explained answer is some twenty times the work and the bytes of an unexplained one.
UNEXPLAINED_REQUESTS = 10_000
EXPLAINED_REQUESTS = 500
MAX_CHARACTERS = 8 * 2**20
EXPLAIN = re.compile(r'"explain"\s*:\s*"(\w+)"')


@dataclass(frozen=True, repr=False)  # Dask logs the arguments of a task that fails
class Partition:
    number: int
    size: int  # in lines or people, for the progress bar
    lines: Sequence[str] = ()
    first_line: int = 1
    rows: Rows | None = None
    only: Ints | None = None  # the requests to answer, if not all
    scored: int = 0  # of its requests, in earlier pieces of its output
    refused: int = 0


class RequestLines:
    def __init__(self, files: Sequence[Path], explained: bool) -> None:
        self.files, self.explained = files, explained
        self.size = sum(map(count_lines, files))

    def __iter__(self) -> Iterator[Partition]:
        number = 0
        for path in self.files:
            first_line = 1
            for lines in self.runs_in(path):
                if number == 0 and lines[0].strip() in ("{", "["):
                    raise UserError(f"{path} spreads JSON over several lines. It needs one whole request on each line.")
                yield Partition(number, len(lines), lines, first_line)
                number, first_line = number + 1, first_line + len(lines)

    def runs_in(self, path: Path) -> Iterator[list[str]]:
        lines: list[str] = []
        share = characters = 0
        with opened_text(path) as text:
            for line in bounded_lines(text, str(path)):
                is_unexplained = asked[1] == "none" if (asked := EXPLAIN.search(line)) else not self.explained
                lines.append(line)
                share += 1 if is_unexplained else UNEXPLAINED_REQUESTS // EXPLAINED_REQUESTS
                characters += len(line)
                if share >= UNEXPLAINED_REQUESTS or characters >= MAX_CHARACTERS:
                    yield lines
                    lines, share, characters = [], 0, 0
        if lines:
            yield lines


def count_lines(path: Path) -> int:
    with opened(path) as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(2**20), b""))
