"""From a user's data to a model that is ready to train, without reading large tables that were read before."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd
from pydantic import TypeAdapter

from heedful.bundle import checksum
from heedful.pipelines import histories
from heedful.pipelines.training.processes import ProcessGroup
from heedful.progress import say
from heedful.tables import mapped
from heedful.tables.databases import is_url
from heedful.tables.dataset import SYNTHETIC_MARKER, Dataset, Prepared, Source, read_dataset
from heedful.tables.files import find_files, whole_or_absent
from heedful.tables.grouped import parts_needed
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.model import AnyModel
from heedful.tasks.settings import Settings
from heedful.version import VERSION

INDEX = "index.json"


class Ready(NamedTuple):
    model: AnyModel
    dataset: Dataset  # without its tables
    digest: str


class TableFacts(NamedTuple):
    origin: str
    stored_as_numbers: frozenset[str]
    renamed: frozenset[str]
    headings: Mapping[str, str]
    notes: tuple[str, ...]
    advice: Mapping[str, str]


TABLE_FACTS = TypeAdapter(TableFacts)


def ready_to_train(
    kind: type[AnyModel], source: Source, settings: Settings, seed: int, processes: ProcessGroup
) -> Ready:
    layout, days = kind.TASK.layout(settings), histories.days_kept()
    histories.clear(days)

    def ready(dataset: Dataset, digest: str | None = None) -> Ready:
        dataset.device = str(processes.device)
        model = kind.create(dataset, settings, seed)
        return Ready(model, replace(dataset, tables={}, grouped={}, prepared=None), digest or dataset.digest())

    if not (days and any(spec.grouped_by for spec in layout.tables) and (files := files_of(source))):
        return ready(read_dataset(source, layout))
    folder = histories.root() / name_for(source, kind.TASK.preparation(settings, seed))
    with ExitStack() as stack:
        hold = cache(lambda: stack.enter_context(histories.locked(folder)))
        if folder.exists() or processes.size > 1:  # the other processes then wait, and read no table
            hold()
        if not (found := load(folder, files)):
            stamps, dataset = list(map(stamp_of, files)), read_dataset(source, layout)
            dataset.prepared = kind.TASK.prepare(dataset, settings)
            as_prepared = replace(dataset, summary=dataset.summary.model_copy(deep=True))
            result = ready(dataset)
            if parts_needed(dataset.grouped.values()) > 1:
                hold()
                keep(folder, as_prepared, result.digest, files, stamps)
            return result
    say("These files were read before, so their histories are used again.")
    return ready(*found)


def keep(folder: Path, dataset: Dataset, digest: str, files: list[Path], stamps: list[tuple[int, int]]) -> None:
    """Unless the files changed while they were read. A full disk is no reason to give up the training."""
    shutil.rmtree(folder, ignore_errors=True)
    try:
        content = content_of(files)
        if stamps == list(map(stamp_of, files)):
            save(folder, dataset, digest, content)
            say(f"The patients' histories are kept in {folder.parent}, to be used again. See `heedful histories`.")
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        say(f"The histories could not be kept: {error.strerror}.")


def files_of(source: Source) -> list[Path]:
    """Every file that may be read. None unless all the data is in files, as nothing tells when a database changes."""
    places = [*(source.data.values() if isinstance(source.data, Mapping) else [source.data]), *source.tables.values()]
    if not all(isinstance(place, str | PathLike) and not is_url(place) and os.path.exists(place) for place in places):  # noqa: PTH110
        return []
    found = set[Path]()
    for path in (Path(place).resolve() for place in places):  # type: ignore[arg-type]
        folder = path if path.is_dir() else path.parent
        is_whole = path.suffix == ".parquet" or bool(source.format) or not path.is_dir()
        beside = find_files(folder, "*") if bool(source.format) or not is_whole else []
        for top in [*[path] * is_whole, *beside, folder / SYNTHETIC_MARKER]:
            found.update(files_below(top))
    return sorted(found)


def files_below(path: Path) -> Iterator[Path]:
    yield from [path] if path.is_file() else ()
    for folder, below, names in os.walk(path, followlinks=True):
        below[:] = [name for name in below if not name.startswith(".")]
        yield from filter(Path.is_file, (Path(folder, name) for name in names if not name.startswith(".")))


def stamp_of(file: Path) -> tuple[int, int]:
    return (stat := file.stat()).st_size, stat.st_mtime_ns


def content_of(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        digest.update(os.fsencode(path) + checksum(path).encode())
    return digest.hexdigest()


def name_for(source: Source, preparation: dict[str, Any]) -> str:
    """The same for the same paths and options, so that new rows in a file replace the histories of the old ones."""
    data = source.data if isinstance(source.data, Mapping) else {"": source.data}
    paths = [{name: str(Path(str(place)).resolve()) for name, place in own.items()} for own in (data, source.tables)]
    identity = [VERSION, paths, source.format, dict(source.columns), preparation]
    return hashlib.sha256(orjson.dumps(identity, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def save(folder: Path, dataset: Dataset, digest: str, content: str) -> None:
    """The index is written last, and without it the folder counts for nothing."""
    assert dataset.prepared
    folder.mkdir(mode=0o700)
    for group, arrays in dataset.prepared.arrays.items():
        for name, array in arrays.items():
            with whole_or_absent(folder / f"{group}.{name}.npy") as file:
                np.save(file, array)
            mapped.release()
    tables: dict[str, dict[str, Any]] = {"tables": {}, "descriptions": {}}
    for group, facts in tables.items():
        for name, table in getattr(dataset, group).items():
            with whole_or_absent(folder / f"{group}.{name}.parquet") as file:
                table.frame.to_parquet(file)
            own = TableFacts(*(getattr(table, field) for field in TableFacts._fields))
            facts[name] = TABLE_FACTS.dump_python(own, mode="json")
    index = tables | {
        "content": content,
        "digest": digest,
        "arrays": {group: list(arrays) for group, arrays in dataset.prepared.arrays.items()},
        "facts": dataset.prepared.facts,
        "summary": dataset.summary.model_dump(),
        "source": {"synthetic": dataset.synthetic, "format": dataset.format},
    }
    with whole_or_absent(folder / INDEX) as file:
        file.write(orjson.dumps(index))


def load(folder: Path, files: list[Path]) -> tuple[Dataset, str] | None:
    """With the data's digest. None if they are damaged. Those that were made from other content are removed."""
    with suppress(OSError, ValueError, EOFError):
        if (index := orjson.loads((folder / INDEX).read_bytes()))["content"] == content_of(files):
            tables, descriptions = (
                {
                    name: Table(pd.read_parquet(folder / f"{group}.{name}.parquet"), *TABLE_FACTS.validate_python(own))
                    for name, own in index[group].items()
                }
                for group in ("tables", "descriptions")
            )
            arrays = {
                group: {name: mapped.load(folder / f"{group}.{name}.npy") for name in names}
                for group, names in index["arrays"].items()
            }
            os.utime(folder)
            prepared, summary = Prepared(arrays, index["facts"]), Summary(**index["summary"])
            dataset = Dataset(tables, summary, prepared=prepared, descriptions=descriptions, **index["source"])
            return dataset, index["digest"]
        shutil.rmtree(folder)
    return None
