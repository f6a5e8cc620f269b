"""A new version of a recommender that also knows new items, users and events, without training."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from heedful import home
from heedful.bundle import Bundle, read_before_refit, read_bundle, write_bundle
from heedful.errors import UserError
from heedful.evaluation.result import Record, Result, Updated
from heedful.pipelines.destination import Destination, write_with_report
from heedful.pipelines.devices import choose_device, cpu_threads
from heedful.pipelines.located import Located
from heedful.pipelines.predictors import predictor_of, reading_settings
from heedful.pipelines.registry.references import Reference, locate
from heedful.pipelines.revision import contents_of, revised, turn
from heedful.tables.dataset import Data, Dataset, Layout, Source, TableSource, read_dataset
from heedful.tables.summary import Summary
from heedful.tasks.rows import check_present
from heedful.tasks.settings import Settings


def update(
    name: Reference,
    data: Data,
    *,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    tables: Mapping[str, TableSource] | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    output: str | PathLike[str] | None = None,
) -> Result:
    """`data` has any of the model's tables. The new version becomes the champion if the named one is."""
    source = Source(data, format, columns or {}, tables or {})
    if folder := Destination.of(output, promote=False).output:
        return write_with_report(updated(locate(name), source, settings or {}, device), folder)
    from heedful.pipelines.registry.store import Store

    with turn(), home.scratch_folder() as scratch:
        write_bundle(updated(located := locate(name), source, settings or {}, device), scratch)
        store = Store(create=True)
        if located.version and store.revision_of(located.name, located.version) != located.revision:
            raise UserError(f"A user was removed from {located} meanwhile. Run the update again.")
        result = store.register(scratch, located.name)
        if (
            result.version
            and located.version
            and store.promote(located.name, result.version, in_place_of=located.version)
        ):
            result.champion = result.version
        return result


def updated(located: Located, source: Source, settings: Mapping[str, Any], device: str) -> Bundle:
    record = Record.model_validate((bundle := read_bundle(located.folder)).record)
    with cpu_threads():
        model, reading = predictor_of(bundle, located).scorer, reading_settings(bundle.manifest, settings)
        if not (held := model.task.held()):
            raise UserError(
                f"{bundle.manifest.model} stores no users or items, so there is nothing to update. Train again."
            )
        dataset = read_like_training(source, model.task.layout(reading), record.result.data, reading)
        dataset.device = str(choose_device(device))
        later = model.updated(dataset, reading)
        dataset.summary.show(dataset.synthetic)
        earlier = read_before_refit(located.folder, bundle)
        result = revised(bundle, later, contents_of(predictor_of(earlier, located).scorer if earlier else model))
    added = {what: count - held[what] for what, count in later.task.held().items()}
    record.result.update = Updated(of=str(located), added=added, data=dataset.summary)
    record.result.synthetic = result.manifest.synthetic = bundle.manifest.synthetic or dataset.synthetic
    return replace(result, record=record.model_dump(mode="json"))


def read_like_training(source: Source, layout: Layout, training: Summary, reading: Settings) -> Dataset:
    """A column may have the name that it had then, or ours. Empty tables are left out."""
    usual = {
        f"{table}.{ours}": theirs
        for table, names in training.columns.items()
        for ours, theirs in names.items()
        if ours != theirs and ours not in source.columns
    }
    dataset = read_dataset(replace(source, usual_columns=usual), replace(layout, needs_first=False))
    dataset.tables, first = {name: table for name, table in dataset.tables.items() if len(table)}, layout.tables[0]
    for column in first.decisive if first.name in dataset.tables else ():
        if column in training.columns.get(first.name, ()):
            check_present(dataset.tables[first.name], column, reading.allow_missing)
    return dataset
