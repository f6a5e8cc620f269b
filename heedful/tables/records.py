"""Tables whose cells have types (DataFrames, Parquet and JSON Lines) as text, a chunk of rows at a time."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.utils import infer_compression

from heedful.errors import UserError
from heedful.tables.columns import ColumnFinder
from heedful.tables.files import read_bytes
from heedful.tables.limits import bounded_lines
from heedful.tables.table import CHUNK_ROWS, Table

JSON_CHUNK_ROWS = CHUNK_ROWS // 5
# Numbers keep their spelling, so that the code 428.10 is not 428.1.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


def parquet_chunks(path: Path, columns: ColumnFinder) -> Iterator[Table]:
    """A file, or a folder of parts."""
    try:
        if path.is_dir():
            import pyarrow.dataset

            parts = pyarrow.dataset.dataset(path, partitioning="hive")
            schema, wanted = parts.schema, wanted_names(parts.schema.names, columns)
            batches = parts.to_batches(wanted, batch_size=CHUNK_ROWS, batch_readahead=0, fragment_readahead=0)
        else:
            source = pa.BufferReader(read_bytes(path)) if infer_compression(path.name.lower()) else path
            file = pq.ParquetFile(source, pre_buffer=False, buffer_size=2**20)
            schema, wanted = file.schema_arrow, wanted_names(file.schema_arrow.names, columns)
            batches = file.iter_batches(CHUNK_ROWS, columns=wanted)
        yield from_frame(pd.DataFrame(columns=[name for name in schema.names if name in wanted]), columns)
        first_row = 1
        for batch in batches:
            batch.validate(full=True)
            yield from_frame(batch.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True), columns, first_row)
            first_row += len(batch)
    except (pa.ArrowException, OSError, ValueError):
        raise UserError(f"{path} is not a whole Parquet file.") from None


def wanted_names(names: list[str], columns: ColumnFinder) -> list[str]:
    return [names[position] for position in sorted(set(columns.positions(names).values()))]


def json_chunks(text: TextIO, columns: ColumnFinder) -> Iterator[Table]:
    lines = bounded_lines(text, columns.origin)
    if (first := next(lines, "")).lstrip().startswith("["):
        yield from_frame(frame_of_list(first + text.read(), columns), columns)
        return
    numbered, names, first_row = enumerate(chain([first], lines), 1), dict[str, None](), 1
    while (records := [record_of(*line, columns) for line in islice(numbered, JSON_CHUNK_ROWS)]) or first_row == 1:
        names |= dict.fromkeys(name for record in records for name in record)
        frame = pd.DataFrame(records, columns=wanted_names(list(names), columns), dtype=object)
        yield from_frame(frame, columns, first_row)
        first_row += JSON_CHUNK_ROWS


def frame_of_list(text: str, columns: ColumnFinder) -> pd.DataFrame:
    with suppress(ValueError, RecursionError):
        records = DECODER.decode(text)
        if all(isinstance(record, dict) for record in records):
            return pd.DataFrame(records, dtype=object)
    raise UserError(f"{columns.origin} is neither a JSON list of objects nor JSON Lines, with one object on each line.")


def record_of(number: int, line: str, columns: ColumnFinder) -> dict[str, Any]:
    try:
        record = DECODER.decode(line) if line.strip() else {}
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise UserError(f"{columns.origin}, row {number} is not a JSON object. JSON Lines has one object on each line.")
    return record


def from_frame(frame: pd.DataFrame, columns: ColumnFinder, first_row: int = 1) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    chosen = {ours: frame.iloc[:, position] for ours, position in columns.positions(list(frame.columns)).items()}
    rows = range(first_row, first_row + len(frame))
    texts = {}
    for ours, cells in chosen.items():
        try:
            texts[ours] = as_text(cells).array
        except UnicodeDecodeError:
            if ours in columns.spec.columns:
                raise UserError(f"{columns.origin}: '{ours}' holds bytes that are not text.") from None
            columns.notes[ours] = (
                f"The column {ours} of {columns.spec.name} holds bytes that are not text, and is not read."
            )
    numeric = frozenset(
        ours
        for ours, cells in chosen.items()
        if pd.api.types.is_numeric_dtype(cells.infer_objects()) and cells.notna().any()
    )
    return Table(pd.DataFrame(texts, index=rows), columns.origin, numeric)


def as_text(cells: pd.Series) -> pd.Series:
    if pd.api.types.is_float_dtype(cells):
        # pandas turns whole numbers into floats when one is missing, and the id 7 must not become 7.0.
        cells = cells.astype("float64").astype("str").str.removesuffix(".0")
    elif cells.dtype == object or (isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype.type is list):
        cells = pd.Series([cell_text(cell) for cell in cells.tolist()], dtype=object)
    return cells.astype("str").fillna("").str.strip()


def cell_text(cell: object) -> object:
    """A list or an array is written as JSON, which is how a CSV holds one."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, float):
        return None if math.isnan(cell) else str(cell).removesuffix(".0")
    return json.dumps(cell, default=str) if isinstance(cell, list | tuple | dict) else cell
