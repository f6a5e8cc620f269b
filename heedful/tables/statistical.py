"""Stata, SAS and SPSS files."""

import io
from pathlib import Path

import pandas as pd
from pandas.api.types import is_numeric_dtype

from heedful.errors import UserError
from heedful.tables.columns import ColumnFinder
from heedful.tables.files import plain_name, read_bytes
from heedful.tables.records import from_frame
from heedful.tables.table import Table

READERS = {
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
}
QUANTITIES = ("time", "rating", "value", "clicked")


def read_statistical(path: Path, columns: ColumnFinder) -> Table:
    import pyreadstat

    program, reader = READERS[plain_name(path).suffix]
    try:
        frame, described = getattr(pyreadstat, reader)(io.BytesIO(read_bytes(path)))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError):
        raise UserError(f"{path} cannot be read as a {program} file. Export it as CSV or Parquet.") from None
    for ours, position in columns.positions(list(frame.columns)).items():
        name = frame.columns[position]
        labels = described.variable_value_labels.get(name, {})
        is_code = ours == "code" or ours in columns.slots or ours.endswith("_id")
        # Stata's `encode` numbers the codes from 1, and keeps them as labels. Other labels only describe the codes.
        if ours not in QUANTITIES and (not is_code or set(labels) == set(range(1, len(labels) + 1))):
            frame[name] = labelled(frame[name], labels)
    return from_frame(frame, columns)


def labelled(values: pd.Series, labels: dict[object, str]) -> pd.Series:
    """These programs store a category as a number with a label. Flags, and numbers with a few labels, stay numbers."""
    present = values.dropna()
    if present.isin([0, 1]).all() or not is_numeric_dtype(values) or present.isin(labels).mean() <= 0.5:
        return values
    if set(labels) <= {0, 1} or present[~present.isin(labels)].nunique() > max(2, len(labels)):
        return values
    return values.map(lambda value: labels.get(value, f"{value:.12g}"), na_action="ignore")
