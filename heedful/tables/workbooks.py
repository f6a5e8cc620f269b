"""Excel and OpenDocument workbooks. A table is the sheet of its name, or else the one sheet that has its columns."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from heedful.errors import UserError
from heedful.tables.columns import ColumnFinder, squeezed
from heedful.tables.delimited import HEADER_SEARCH_LINES
from heedful.tables.files import read_bytes
from heedful.tables.records import from_frame
from heedful.tables.table import Table

LAST_ROW = 2**20


@contextmanager
def opened_workbook(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        yield CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
    except CalamineError as error:
        raise UserError(f"Cannot read the workbook {path}: {str(error)[:200]}. Save the sheet as CSV.") from None


def sheet_names(path: Path) -> set[str]:
    with opened_workbook(path) as book:
        return set(map(squeezed, book.sheet_names))


def read_sheet(path: Path, columns: ColumnFinder) -> Table:
    with opened_workbook(path) as book:
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = [name for name in names if squeezed(name) == squeezed(columns.spec.name)] or names
        sheets = {name: rows for name in names if (rows := rows_of(book, name))}
    if not sheets:
        raise UserError(f"{path} is empty.")
    headers = {name: header_row(rows, columns) for name, rows in sheets.items()}
    counts = {name: columns.count_required(sheets[name][row]) for name, row in headers.items()}
    name, *others = [name for name, count in counts.items() if count == max(counts.values())]
    if others and counts[name] == len(columns.spec.required):
        raise UserError(
            f"{path}: the sheets {name} and {others[0]} could both be the table. Name one {columns.spec.name}."
        )
    if len(sheets[name]) >= LAST_ROW:
        raise UserError(f"{path}: the sheet {name} is full, so rows were probably cut off. Export the table as CSV.")
    header, *rows = sheets[name][headers[name] :]
    frame = pd.DataFrame(
        [[cell_value(cell) for cell in row] for row in rows], columns=list(map(str, header)), dtype=object
    )
    table = from_frame(frame, columns, first_row=headers[name] + 2)
    # One number among text has lost its zeros as surely as a column of them.
    numeric = (
        ours for ours, i in columns.positions(header).items() if any(type(row[i]) in (int, float) for row in rows)
    )
    return replace(table, stored_as_numbers=frozenset(numeric))


def rows_of(book: CalamineWorkbook, name: str) -> list[list[Any]]:
    """Cells that are merged down a column all have the first one's value."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def header_row(rows: list[list[Any]], columns: ColumnFinder) -> int:
    leading = range(min(len(rows), HEADER_SEARCH_LINES))
    return max(leading, key=lambda n: (columns.count_required(rows[n]), sum(cell != "" for cell in rows[n]) > 1, -n))


def cell_value(cell: object) -> object:
    """A workbook holds every number as a float, and the id 7 must not become 7.0."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else cell
