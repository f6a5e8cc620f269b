"""Arrays that may not fit in memory: they are made and read a block at a time, and lie in memory-mapped files."""

from __future__ import annotations

import dataclasses
import mmap
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TypeVar
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from heedful import home
from heedful.ragged import Ints, Ragged

T = TypeVar("T")
Taken = TypeVar("Taken", NDArray, Ragged)
BLOCK_ROWS = 1_000_000
MAPPINGS = WeakSet[mmap.mmap]()


def unnamed_file(folder: Path | None = None) -> IO[bytes]:
    """It holds people's data, and has no name, so that not even a killed process leaves it behind."""
    return tempfile.TemporaryFile(dir=folder or home.private_folder(home.SCRATCH))


def mapped(file: IO[bytes]) -> mmap.mmap:
    file.flush()
    MAPPINGS.add(mapping := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return mapping


def load(path: Path) -> NDArray:
    """A .npy file."""
    array = np.load(path, mmap_mode="r")
    MAPPINGS.add(array.base)
    return np.asarray(array)


def release() -> None:
    """A page that was read counts as the process's memory until it is handed back. It stays in the system's cache."""
    for mapping in list(MAPPINGS) if hasattr(mmap, "MADV_DONTNEED") else ():
        mapping.madvise(mmap.MADV_DONTNEED)


def blocks(n_rows: int, cost: float = 1) -> Iterator[slice]:
    """At least one. `cost` is the memory that a row needs, where that of one code or value is 1."""
    size = max(1, int(BLOCK_ROWS / max(1, cost)))
    for start in range(0, max(1, n_rows), size):
        yield slice(start, min(n_rows, start + size))
        if n_rows > size:
            release()


def blocks_by(people: Ints, cost: float = 1, rows: Ints | None = None) -> Iterator[slice]:
    """Blocks that keep each person whole, of `people` or of `people[rows]`. Both are in ascending order."""
    start = 0
    for block in blocks(n_rows := len(people if rows is None else rows), cost):
        if (end := block.stop) < n_rows:
            end = int(people.searchsorted(people[end - 1 if rows is None else rows[end - 1]], "right"))
            end = end if rows is None else int(rows.searchsorted(end))
        if end > start or not n_rows:
            yield slice(start, start := end)


def stacked(parts: Iterable[T]) -> T:
    """Arrays, Raggeds, or records of those, end to end. A record's other fields are the first part's."""
    first, *second = islice(parts := iter(parts), 2)
    if not second:
        return first
    stack = Stack(first)
    for part in chain([first], second, parts):
        stack.add(part)
    return stack.whole()


def taken(values: Taken, rows: Ints) -> Taken:
    take: Any = values.take if isinstance(values, Ragged) else values.__getitem__
    return stacked(take(rows[block]) for block in blocks(len(rows)))


def fields_of(record: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    return record if isinstance(record, dict) else record._asdict() if hasattr(record, "_asdict") else {}


class Stack:
    def __init__(self, like: Any) -> None:
        self.like, self.fields = like, {name: Stack(own) for name, own in fields_of(like).items()}
        self.length, self.pending = 0, list[NDArray]()
        self.file: IO[bytes] | None = None

    def add(self, part: Any) -> None:
        if isinstance(part, Ragged):
            values, offsets = self.fields.values()
            offsets.add(part.offsets[bool(offsets.length) :] + values.length)
            values.add(part.values)
        elif isinstance(part, np.ndarray):
            self.length += len(part)
            self.pending.append(np.ascontiguousarray(part, self.like.dtype))
            if self.length > BLOCK_ROWS and part.size:
                self.file = self.file or unnamed_file()
                self.file.writelines(array.data for array in self.pending if array.size)
                self.pending.clear()
        else:
            for name, own in fields_of(part).items():
                self.fields[name].add(own)

    def whole(self) -> Any:
        like, fields = self.like, {name: stack.whole() for name, stack in self.fields.items()}
        if self.file:
            with self.file as file:
                return np.frombuffer(mapped(file), like.dtype).reshape(-1, *like.shape[1:])
        if isinstance(like, np.ndarray):
            return np.concatenate(self.pending)
        return type(like)(**fields) if fields else like
