"""Finding files, reading their text, and writing one safely."""

import codecs
import io
import lzma
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

import chardet
from fsspec.compression import compr
from fsspec.utils import infer_compression

from heedful.errors import UserError

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
BLOCK, BLOCKS_EXAMINED = 4096, 64
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
STATISTICAL_SUFFIXES = {".dta", ".sas7bdat", ".xpt", ".sav", ".zsav", ".por"}
RECBOLE_SUFFIXES = {".inter", ".item", ".kg", ".link"}
TABLE_SUFFIXES = {
    ".csv",
    ".tsv",
    ".txt",
    ".dat",
    ".jsonl",
    ".ndjson",
    ".json",
    ".parquet",
    ".nt",
    ".vec",
    *WORKBOOK_SUFFIXES,
    *STATISTICAL_SUFFIXES,
    *RECBOLE_SUFFIXES,
}


def plain_name(path: Path) -> Path:
    """The file's name in lower case, without its compression suffix."""
    name = Path(path.name.lower())
    return name.with_suffix("") if infer_compression(name.name) else name


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """The file's bytes, unpacked if its name says that it is compressed."""
    try:
        with path.open("rb") as file, compr[infer_compression(path.name.lower())](file, mode="rb") as plain:
            yield plain
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or "it is cut short, or not compressed as its name says"
        raise UserError(f"Cannot read {path}: {cause}.") from None


def read_bytes(path: Path) -> bytes:
    with opened(path) as file:
        return file.read()


@contextmanager
def opened_text(path: Path) -> Iterator[TextIO]:
    """The file's text as a stream, with its line ends as they are."""
    with opened(path) as file:
        # A table's first accent may come after gigabytes of ASCII.
        blocks = (block for block in iter(lambda: file.read(BLOCK), b"") if not block.isascii() or b"\0" in block)
        sample = b"".join(islice(blocks, BLOCKS_EXAMINED))
    encoding = codecs.lookup(chardet.detect(sample, include_encodings=ENCODINGS)["encoding"] or "utf-8").name
    try:
        if encoding == "cp1252" and is_other_script(sample):
            raise UnicodeError
        with opened(path) as file:
            yield io.TextIOWrapper(file, encoding, newline="")
    except UnicodeError:
        raise UserError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252, and its name gives no other kind of file that "
            "Heedful reads. Export it as CSV in UTF-8, or as Parquet."
        ) from None


def is_other_script(sample: bytes) -> bool:
    """Nearly any bytes pass for Windows-1252, but its accents come singly, and Chinese or Cyrillic letters in runs."""
    runs = re.findall(rb"[\xa1-\xff]+", sample)
    in_long_runs = sum(len(run) for run in runs if len({*run}) > 3)
    return in_long_runs > max(8, sum(map(len, runs)) / 2)


def read_text(path: Path) -> str:
    with opened_text(path) as text:
        return text.read()


def check_not_read(output: Path, inputs: Iterable[Path]) -> None:
    """Under any of its names, links included."""
    if output.exists() and any(path.exists() and path.samefile(output) for path in inputs):
        raise UserError(f"{output} is an input too, or among the input's files. Name another output file.")


@contextmanager
def whole_or_absent(path: Path, drafts: Path | None = None) -> Iterator[BinaryIO]:
    """The file takes its name only once it is on the disk. `drafts` must be on the same file system.

    A new file is readable by its owner alone, and one that replaces another keeps that one's permissions.
    """
    if path.exists() and not path.is_file():  # a pipe or a terminal
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    draft = (drafts or path.parent) / f".{path.name}.draft"
    try:
        draft.unlink(missing_ok=True)
        draft.touch(0o600)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def find_files(folder: Path, *patterns: str) -> list[Path]:
    """The tables in a folder whose name, in any case and without suffixes, matches a pattern."""
    names = {path: plain_name(path) for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$"))}
    return [
        path
        for path, name in names.items()
        if name.suffix in TABLE_SUFFIXES and any(Path(name.stem).match(pattern) for pattern in patterns)
    ]


def find_file(folder: Path, *patterns: str) -> Path | None:
    found = find_files(folder, *patterns) if folder.is_dir() else []
    if len(found) > 1:
        raise UserError(f"{folder} holds both {found[0].name} and {found[1].name}. Keep one of them.")
    return found[0] if found else None


def required_file(folder: Path, name: str, format_: str) -> Path:
    if found := find_file(folder, name):
        return found
    raise UserError(f"--format {format_} needs a folder that holds a file named {name}, and {folder} is not one.")
