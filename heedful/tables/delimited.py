"""CSV, TSV and their kin, a chunk of rows at a time."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.tables.columns import ColumnFinder
from heedful.tables.limits import MAX_LINE, line_too_long
from heedful.tables.table import CHUNK_ROWS, Table

SEPARATORS = ",\t;|"
HEADER_SEARCH_LINES = 50
HEADER_SEARCH_CHARACTERS = 2**20
# Read with the quote as an ordinary character, such a cell would leave two rows short.
CELL_OF_LINES = re.compile(r'"(?<![^\t\n]")(?:[^"\t\n]|"")*+\n(?:[^"\t]|"")*+"(?![^\t\r\n])')
LINE = re.compile(r"([^\r\n]*)(?:\r*\n|\r|$)")


class Dialect(NamedTuple):
    separator: str
    quoted: bool
    width: int


class Body(io.TextIOBase):
    """Text that was read ahead, and then the rest. pandas would cut a cell at a NUL in silence."""

    def __init__(self, ahead: str, rest: TextIO, origin: str, first_row: int, dialect: Dialect) -> None:
        self.ahead, self.rest, self.origin, self.row, self.dialect = ahead, rest, origin, first_row, dialect

    def read(self, size: int | None = -1) -> str:
        text, self.ahead = (self.ahead or self.rest.read(size or -1)) + self.rest.readline(MAX_LINE + 1), ""
        if (nul := text.find("\0")) >= 0:
            row = self.row + text.count("\n", 0, nul)
            raise UserError(f"{self.origin}, row {row} holds a NUL character, so the file is damaged, or is not text.")
        if len(text) - max(text.rfind("\n"), text.rfind("\r")) > MAX_LINE:
            raise line_too_long(self.origin, self.row)
        if not self.dialect.quoted and (cell := CELL_OF_LINES.search(text)):
            row = self.row + text.count("\n", 0, cell.start())
            raise UserError(f"{self.origin}, row {row}: a quoted cell holds a line break. Export the table as CSV.")
        self.row += text.count("\n")
        return with_doubled_quotes(text, self.dialect.separator) if self.dialect.quoted and '\\"' in text else text


def with_doubled_quotes(text: str, separator: str) -> str:
    r"""MySQL, R and Spark write a quote inside a cell as \". pandas' `escapechar` would also drop other backslashes."""
    edge = re.escape(separator) + r"\r\n"
    cells = rf'(?<![^{edge}]) *(?:"((?:[^"\\]|\\.)*+)"(?![^{edge}])|"(?:[^"]|"")*+")'

    def doubled(cell: re.Match[str]) -> str:
        if '\\"' not in (cell[1] or ""):
            return cell[0]
        return '"' + re.sub(r'\\(["\\])', r"\1", cell[1]).replace('"', '""') + '"'

    return re.sub(cells, doubled, text, flags=re.DOTALL)


def delimited_chunks(text: TextIO, columns: ColumnFinder) -> Iterator[Table]:
    """The header is the first line that holds the required columns, and it gives the separator."""
    start = text.read(HEADER_SEARCH_CHARACTERS)
    options = [
        (number, line, separator, next(csv.reader([line[1][:50_000]], delimiter=separator, skipinitialspace=True)))
        for number, line in enumerate(islice(LINE.finditer(start), HEADER_SEARCH_LINES), 1)
        if line[1].strip()
        for separator in SEPARATORS
    ]
    if not options:
        raise UserError(f"{columns.origin} is empty.")
    number, line, separator, header = max(options, key=lambda o: (columns.count_required(o[3]), len(o[3]) > 1, -o[0]))
    # In a TSV a quote is an ordinary character, unless the header or a cell of several lines is quoted.
    dialect = Dialect(separator, separator != "\t" or '"' in line[1] or bool(CELL_OF_LINES.search(start)), len(header))
    positions = columns.positions(header)
    for chunk in cell_chunks(start[line.end() :], text, columns.origin, dialect, positions, number + 1):
        # Files that were joined end to end hold the header again.
        again = np.ones(len(chunk), dtype=bool)
        for ours, i in positions.items():
            if again.any():
                again &= chunk[ours].isin([name := header[i].strip(), f"\ufeff{name}"]).to_numpy()
        yield chunk.where(~again) if again.any() else chunk


def cell_chunks(
    ahead: str, rest: TextIO, origin: str, dialect: Dialect, positions: Mapping[str, int], first_row: int
) -> Iterator[Table]:
    for chunk in parsed(ahead, rest, origin, dialect, first_row):
        if (spills := chunk[dialect.width].str.strip() != "").any():
            raise UserError(
                f"{origin}, row {spills.idxmax()} has more than {dialect.width} cells. "
                f"Put double quotes around any cell that holds {dialect.separator!r}, and double any quote inside it."
            )
        frame = pd.DataFrame({ours: chunk[position].str.strip() for ours, position in positions.items()})
        unfilled = chunk[(frame == "").all(axis=1)]
        frame = frame.drop(unfilled.index[[not "".join(row).strip() for row in unfilled.to_numpy()]])
        yield Table(frame if dialect.quoted else frame.apply(unquoted), origin)


def parsed(ahead: str, rest: TextIO, origin: str, dialect: Dialect, first_row: int) -> Iterator[pd.DataFrame]:
    """Rows of `width + 1` cells: the spare one tells a trailing separator from a cell that spilt over."""
    separator, quoted, width = dialect
    ruler = separator * width + "\n"
    try:
        for chunk in pd.read_csv(
            Body(ruler + ahead, rest, origin, first_row - 1, dialect),
            sep=separator,
            header=None,
            names=range(width + 1),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=quoted,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            chunksize=CHUNK_ROWS,
            low_memory=False,
        ):
            yield chunk.set_axis(chunk.index + first_row - 1)
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise UserError(f"{origin}, row {int(line[1]) + first_row - 2} has more than {width} cells.") from None
        start = re.search(r"string starting at row (\d+)", str(error))
        where = f", row {int(start[1]) + first_row - 1}" if start else ""
        raise UserError(f"{origin}{where}: a quote is opened and never closed.") from None


def unquoted(cells: pd.Series) -> pd.Series:
    """Spreadsheets quote a TSV cell that itself holds a quote."""
    is_quoted = cells.str.fullmatch(r'"[^"]*(""[^"]*)+"')
    return cells.mask(is_quoted, cells.str[1:-1].str.replace('""', '"')) if is_quoted.any() else cells
