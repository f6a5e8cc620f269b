"""Cells of `components` that hold several tags."""

import ast
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from heedful.features.summary import Summary
from heedful.features.table import Table

ALWAYS = ("|", ";")
SOMETIMES = (",", "/", " ")  # which may also be part of a tag, as in Science Fiction


def one_tag_a_row(table: Table, separator: str | None, summary: Summary) -> Table:
    cells = table["component"].unique().tolist()
    if separator == "none" or not cells:
        return table
    separator = " " if separator == "space" else separator or separator_of(cells)
    tags = {cell: tags_in(cell, separator) for cell in cells}
    rows = table.frame.assign(component=table["component"].astype(object).map(tags)).explode("component").dropna()
    if len(rows) > len(table):
        how = f"parted by {separator!r}" if separator else "as a list"
        summary.notes.append(f"Some cells hold several tags, {how}. See --set tag_separator.")
    return replace(table, frame=rows.astype(str))


def separator_of(cells: list[str]) -> str | None:
    """Where cells are combinations of tags, parting them leaves fewer tags than there were cells."""
    cells = [cell for cell in cells if listed_in(cell) is None]
    if found := [separator for separator in ALWAYS if any(separator in cell for cell in cells)]:
        return found[0]
    for separator in SOMETIMES:
        parts = [tags_in(cell, separator) for cell in cells]
        lengths = pd.Series(map(len, parts), dtype=int)
        are_keywords = separator == "," and (lengths > 1).mean() > 0.5 and lengths.nunique() > 2
        if are_keywords or len(set().union(*parts)) < 0.8 * len(cells):
            return separator
    return None


def listed_in(cell: str) -> list[str] | None:
    """A JSON or Python list, as pandas saves a column of lists."""
    if cell.startswith("[") and cell.endswith("]"):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return [str(tag) for tag in ast.literal_eval(cell.replace("' '", "', '"))]  # NumPy writes no commas
    return None


def tags_in(cell: str, separator: str | None) -> list[str]:
    if (parts := listed_in(cell)) is None:
        parts = cell.split(separator) if separator else [cell]
    return list(filter(None, map(str.strip, parts)))
