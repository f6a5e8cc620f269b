"""The folder of prepared histories. They are people's data, so they are private, expire, and can be cleared."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from heedful import home
from heedful.errors import UserError

DAYS = "HEEDFUL_KEEP_HISTORIES_DAYS"
DEFAULT_DAYS = 7


class Kept(NamedTuple):
    folder: Path
    size: int  # in bytes
    days_unused: float


def days_kept() -> int:
    if not (days := os.environ.get(DAYS) or str(DEFAULT_DAYS)).isdecimal():
        raise UserError(f"{DAYS} must be a whole number of days. With 0, no histories are kept.")
    return int(days)


def root() -> Path:
    return home.home() / home.HISTORIES


def kept() -> Iterator[Kept]:
    for folder in sorted(root().glob("[0-9a-f]" * 32)):
        with suppress(FileNotFoundError, PermissionError):
            size = sum(file.stat().st_size for file in folder.iterdir())
            yield Kept(folder, size, (time.time() - folder.stat().st_mtime) / 86_400)


def locked(folder: Path) -> FileLock:
    home.private_folder(home.HISTORIES)
    return FileLock(folder.with_suffix(".lock"))


def clear(days_unused: float = 0) -> list[Kept]:
    """Those that it removed. A training that has them open goes on, and ones that are being written stay."""
    removed = []
    for entry in kept():
        if entry.days_unused >= days_unused:
            with suppress(Timeout, PermissionError), locked(entry.folder).acquire(blocking=False):
                shutil.rmtree(entry.folder)
                removed.append(entry)
    return removed
