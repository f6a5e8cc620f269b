"""`--format las`: well logs in the Log ASCII Standard. A file is a series, a curve a channel, and depth the time."""

import io
import logging
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.progress import progress
from heedful.tables.files import plain_name, read_text
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.texts.series import SERIES

DATA_SECTION, DATA_LINE = re.compile(r"(?mi)^ *~A.*"), re.compile(r"(?m)^[ \t]*[^#\s\x1a]")


def read_las(path: Path, summary: Summary) -> dict[str, Table]:
    """A series' id is its file's name, up to `.las`."""
    every = sorted(own for own in path.rglob("*") if own.name[0] != ".") if path.is_dir() else []
    if not (files := [own for own in every if plain_name(own).suffix == ".las"] if path.is_dir() else [path]):
        raise UserError(f"--format las needs a file, or a folder of files like well1.las, and {path} has none.")
    ids = pd.Series([own.name[: len(plain_name(own).stem)] for own in files])
    for place in ids.index[ids.duplicated()]:
        raise UserError(f"{path} has two logs named {files[place].name}. A series is known by its file's name.")
    logs = progress(zip(ids, files, strict=True), "Reading logs", len(files))
    frame = pd.concat([curves_in(file, summary).assign(series_id=id_) for id_, file in logs], ignore_index=True)
    return {SERIES.name: Table(frame.set_axis(frame.index + 1).astype(str).fillna(""), str(path))}


def curves_in(file: Path, summary: Summary) -> pd.DataFrame:
    import lasio

    logging.getLogger("lasio").setLevel(logging.CRITICAL)  # its warnings quote the file
    text = io.StringIO(read_text(file), newline=None).read()
    errors = (lasio.exceptions.LASDataError, lasio.exceptions.LASHeaderError)
    try:
        with warnings.catch_warnings(action="ignore"):
            # Given a string, lasio would take its first line for a path or a URL.
            log = lasio.read(io.StringIO(text), ignore_header_errors=True)
        cells = pd.DataFrame({curve.mnemonic: curve.data for curve in log.curves})
    except (KeyError, ValueError, IndexError, TypeError, OSError, *errors):
        raise UserError(f"{file} is not a whole LAS 1.2 or 2.0 file, with a ~Curve and an ~ASCII section.") from None
    numbers = cells.apply(pd.to_numeric, errors="coerce")
    summary.leave_out("cells of logs that hold text", (numbers.isna() & cells.notna()).sum(axis=None))
    numbers = numbers.mask(numbers == (log.well["NULL"].value if "NULL" in log.well else np.nan))
    if numbers[numbers.iloc[:, :1].notna().any(axis=1)].iloc[:, 1:].isna().all(axis=None):
        raise UserError(f"{file} has no depth at which a curve has a number.")
    curves = numbers.rename(columns={numbers.columns[0]: "time"}).dropna(subset="time")
    # lasio pours the numbers into the columns one after another, so a line that lacks one shifts all that follow.
    if "WRAP" in log.version and str(log.version["WRAP"].value).upper() == "YES":
        is_whole = curves["time"].is_monotonic_increasing or curves["time"].is_monotonic_decreasing
    else:
        is_whole = len(DATA_LINE.findall(DATA_SECTION.split(text)[-1].partition("~")[0])) == len(cells)
    if not is_whole:
        raise UserError(f"{file} does not have one value for each curve at each depth.")
    return curves.melt("time", var_name="name")
