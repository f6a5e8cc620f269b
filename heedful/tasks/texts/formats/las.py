"""`--format las`: well logs in the Log ASCII Standard. A file is a series, a curve a channel, and depth the time."""

import io
import logging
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
    # Given text, lasio would take its first line for a path or a URL.
    stream = io.StringIO(read_text(file), newline=None)
    try:
        with warnings.catch_warnings(action="ignore"):
            depths, *curves = lasio.read(stream, ignore_header_errors=True).curves
        times = depths.data.astype(np.float64)
    except (
        KeyError,
        ValueError,
        IndexError,
        TypeError,
        OSError,
        lasio.exceptions.LASDataError,
        lasio.exceptions.LASHeaderError,
    ):
        raise UserError(f"{file} is not a whole LAS 1.2 or 2.0 file, with a ~Curve and an ~ASCII section.") from None
    numeric = [curve for curve in curves if curve.data.dtype.kind == "f"]
    summary.leave_out("curves that hold text", len(curves) - len(numeric))
    if not (numeric and len(times)):
        raise UserError(f"{file} has no curve of numbers besides its depth.")
    return pd.concat(pd.DataFrame({"time": times, "name": own.mnemonic, "value": own.data}) for own in numeric)
