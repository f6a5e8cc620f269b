"""Finding files, reading their text, and writing one safely."""

import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

import charset_normalizer
from fsspec.compression import compr
from fsspec.utils import infer_compression

from heedful.errors import UserError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
BLOCK = 2**20
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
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


def telling_sample(path: Path) -> bytes:
    """The first block that is not plain ASCII, ending between two characters in any of the encodings."""
    with opened(path) as file:
        blocks = iter(lambda: file.read(BLOCK), b"")
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
        if not (rest := file.read(BLOCK)):
            return sample
    return sample + rest[: next((n for n in range(0, len(rest), 2) if rest[n : n + 2].isascii()), len(rest))]


@contextmanager
def opened_text(path: Path) -> Iterator[TextIO]:
    """The file's text as a stream, with its line ends as they are."""
    # Codes and ids look like noise to the library, so nothing may be rejected for looking messy.
    match = charset_normalizer.from_bytes(telling_sample(path), cp_isolation=ENCODINGS, threshold=float("inf")).best()
    not_text = UserError(f"{path} is not text in one of UTF-8, UTF-16 and Windows-1252. Save it as UTF-8.")
    if match is None:
        raise not_text
    try:
        with opened(path) as file:
            yield io.TextIOWrapper(file, match.encoding.replace("utf_8", "utf_8_sig"), newline="")
    except UnicodeError:
        raise not_text from None


def read_text(path: Path) -> str:
    with opened_text(path) as text:
        return text.read()


@contextmanager
def whole_or_absent(path: Path, drafts: Path | None = None) -> Iterator[BinaryIO]:
    """The file takes its name only once it is on the disk. `drafts` must be on the same file system."""
    draft = (drafts or path.parent) / f".{path.name}.draft"
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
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
