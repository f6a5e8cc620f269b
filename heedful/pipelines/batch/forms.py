"""The three forms of output: a partition's answers as bytes, and those parts joined into one file."""

from __future__ import annotations

import io
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from heedful.errors import UserError
from heedful.explain.nodes import dumped

SUFFIXES = (".jsonl", ".parquet", ".csv")
TYPES = {"rank": pa.int32(), "score": pa.float64()}
SCHEMA = pa.schema(
    (name, TYPES.get(name, pa.large_string()))
    for name in ("id", "rank", "label", "name", "score", "evidence", "ignored", "error")
)
HEADER = (",".join(SCHEMA.names) + "\n").encode()
GROUP_BYTES = 16 * 2**20
PIECE_BYTES = 32 * 2**20
ROW_BYTES = 200


def form_of(output: Path) -> str:
    if output.suffix.lower() not in SUFFIXES or output.is_dir():
        raise UserError(f"{output} is not a .jsonl, .parquet or .csv file. The extension chooses the output's form.")
    return output.suffix.lower()


def is_output(file: Path) -> bool:
    """Whether an earlier job wrote this file."""
    with suppress(OSError, pa.ArrowException):
        if file.suffix.lower() == ".parquet":
            return pq.read_schema(file).names == SCHEMA.names
        with file.open("rb") as start:
            first = start.read(10_000)
        return not first or first.startswith(HEADER) or bool(re.match(rb'{"id":.*?,"(model":{|error":{)', first))
    return False


def encoded(answers: Iterable[tuple[dict[str, Any], int]], form: str) -> bytes:
    """As many answers as fill one piece. Each comes with its line, which tells apart requests that have no id."""
    rows: list[Any] = []
    size = 0
    for answer, line in answers:
        if form == ".jsonl":
            rows.append(text := dumped(answer))
            size += len(text)
        else:
            rows += (own := rows_of(answer, line))
            size += ROW_BYTES * len(own) + sum([len(row[5] or b"") for row in own]) + len(own[0][6] or b"")
        if size > PIECE_BYTES:
            break
    if form == ".jsonl":
        return b"\n".join([*rows, b""])
    table = pa.table(list(zip(*rows, strict=True)), schema=SCHEMA) if rows else SCHEMA.empty_table()
    sink = io.BytesIO()
    if form == ".csv":
        pyarrow.csv.write_csv(with_inert_text(table), sink, pyarrow.csv.WriteOptions(include_header=False))
    else:
        with pa.ipc.new_stream(sink, SCHEMA, options=pa.ipc.IpcWriteOptions(compression="lz4")) as stream:
            stream.write_table(table)
    return sink.getvalue()


def rows_of(answer: dict[str, Any], line: int) -> list[tuple[Any, ...]]:
    """One for each prediction. An answer without any still has a row, so that no request is lost."""
    id_ = f"line {line}" if answer["id"] is None else str(answer["id"])
    ignored, error = (dumped(answer[key]) if answer.get(key) else None for key in ("ignored", "error"))
    return [
        (
            id_,
            rank,
            p["label"],
            p["name"],
            p["score"],
            dumped(p["evidence"]) if p["evidence"] else b"[]",
            ignored if rank == 1 else None,
            None,
        )
        for rank, p in enumerate(answer.get("predictions", ()), 1)
    ] or [(id_, None, None, None, None, None, ignored, error)]


def with_inert_text(table: pa.Table) -> pa.Table:
    """A spreadsheet would run a cell such as =1+1. An apostrophe keeps it text, and a signed number needs none."""
    for name in ("id", "label", "name"):
        cells = pc.replace_substring_regex(table[name], r"^(\s*[=+\-@]|[\t\r])", r"'\1")
        cells = pc.if_else(pc.match_substring_regex(table[name], r"^-[0-9.]+$"), table[name], cells)
        table = table.set_column(SCHEMA.get_field_index(name), name, cells)
    return table


def join(parts: Iterable[Path], form: str, output: BinaryIO) -> None:
    if form == ".parquet":
        join_parquet(parts, output)
        return
    output.write(HEADER if form == ".csv" else b"")
    for part in parts:
        with part.open("rb") as file:
            shutil.copyfileobj(file, output, 2**20)


def join_parquet(parts: Iterable[Path], output: BinaryIO) -> None:
    group: list[pa.Table] = []
    with pq.ParquetWriter(
        output, SCHEMA, use_dictionary=["label", "name"], write_statistics=["rank", "score"]
    ) as writer:
        for piece in chain.from_iterable(map(streams_in, parts)):
            group.append(piece)
            if sum(table.nbytes for table in group) > GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group.clear()
        writer.write_table(pa.concat_tables([SCHEMA.empty_table(), *group]))


def streams_in(path: Path) -> Iterator[pa.Table]:
    """Of a file to which Arrow streams were appended."""
    with pa.OSFile(str(path)) as file:
        while file.tell() < file.size():
            yield pa.ipc.open_stream(file).read_all()
