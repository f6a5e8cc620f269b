"""How long a cell or a line may be."""

from collections.abc import Iterator
from functools import partial
from typing import TextIO

from heedful.errors import UserError

MAX_CELL = 1_000_000
MAX_ID = 1_000
MAX_LINE = 16 * 2**20


def line_too_long(origin: str, row: int) -> UserError:
    return UserError(f"{origin}, row {row} has more than {MAX_LINE:,} characters. Are the file's line ends missing?")


def bounded_lines(text: TextIO, origin: str) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise line_too_long(origin, number)
        yield line
