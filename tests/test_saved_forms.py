"""Every task's tables, saved in every way that people save them, give the clean files' model."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest
import torch

from heedful.features.splits import Part
from heedful.tasks.clicks import sample as clicks
from heedful.tasks.diagnoses import sample as diagnoses
from heedful.tasks.ratings import sample as ratings
from heedful.tasks.recommendations import sample as recommendations
from tests.helpers import created


def diagnosis_tables():
    tables = diagnoses.generate(40)
    visits = tables["visits"].assign(weight=lambda rows: 60.5 + rows["time"].str[-1].astype(int), ward="Señora")
    ontology = pd.DataFrame(
        {"child": ["ICD10:I10", "ICD9:401.9", "a"], "parent": ["a", "a", ""], "name": ["", "", "Pressão"]}
    )
    return tables | {"visits": visits, "ontology": ontology}


def recommendation_tables():
    tables = recommendations.generate(30)
    vectors = [f"{n % 7 + 0.5} {n % 3 - 0.25}" if n % 2 else "" for n in range(len(tables["components"]))]
    return tables | {"components": tables["components"].assign(vector=vectors)}


def rating_tables():
    tables = ratings.generate(30)
    reviews = tables["reviews"]
    return tables | {
        "reviews": reviews.assign(rating=reviews["rating"] - 0.5, text=reviews["text"] + '; "très" bien, oui')
    }


def click_tables():
    tables = clicks.generate(6)
    return tables | {"items": tables["items"].assign(title=tables["items"]["title"] + ", café")}


TASKS = {
    "gram": (diagnosis_tables, {"labels": "outcomes", "attributes": "weight,ward"}),
    "dkn": (click_tables, {}),
    "acf": (recommendation_tables, {}),
    "dattn": (rating_tables, {}),
}


def cells(columns, change):
    return lambda frame: frame.assign(**{name: change(frame[name]) for name in columns if name in frame})


def times(spelling, zone=None):
    def spelt(column):
        moments = pd.to_datetime(column)
        return (moments.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else moments).dt.strftime(spelling)

    return cells(["time"], spelt)


def flags(no, yes):
    return cells(["clicked", "value"], lambda column: column.map({0: no, 1: yes}))


def headings(change):
    return lambda frame: frame.rename(columns=change)


def text(edit=lambda frame: frame, after=lambda text: text, encoding="utf-8", suffix=".csv", **options):
    def save(frame, stem):
        content = after(edit(frame).to_csv(index=False, **options)).encode(encoding)
        stem.with_suffix(suffix).write_bytes(gzip.compress(content) if suffix.endswith(".gz") else content)

    return save


def workbook(frame, stem):
    with pd.ExcelWriter(stem.with_suffix(".xlsx")) as book:
        pd.DataFrame({"About": ["An export"]}).to_excel(book, sheet_name="Notes", index=False)
        typed = cells(["clicked", "value"], lambda column: column.astype(bool))(cells(["time"], pd.to_datetime)(frame))
        typed.to_excel(book, index=False, startrow=2, startcol=1)
        book.sheets["Sheet1"]["A1"] = "Report of March"


commas = cells(["weight", "rating", "vector", "code"], lambda column: column.astype(str).str.replace(".", ","))
FORMS = {
    "semicolons": text(sep=";"),
    "tabs": text(sep="\t", suffix=".tsv"),
    "bars": text(sep="|", suffix=".txt"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "decimal commas": text(commas, sep=";"),
    "decimal commas in quotes": text(commas),
    "byte-order mark": text(encoding="utf-8-sig"),
    "UTF-16": text(encoding="utf-16", sep="\t", suffix=".txt"),
    "UTF-16, big-endian": text(after=lambda text: "\ufeff" + text, encoding="utf-16-be"),
    "Windows-1252": text(encoding="cp1252"),
    "CRLF": text(lineterminator="\r\n"),
    "CR": text(lineterminator="\r"),
    "no last line end": text(after=str.rstrip),
    "title": text(after=lambda text: "Export, March 2024\n\n" + text),
    "Excel's sep line": text(after=lambda text: "sep=;\n" + text, sep=";"),
    "empty rows": text(after=lambda text: text.replace("\n", "\n\n,\n", 3)),
    "header again": text(after=lambda text: text + text.partition("\n")[0]),
    "index column": text(lambda frame: frame.rename_axis("").reset_index()),
    "columns and rows reversed": text(lambda frame: frame.iloc[::-1, ::-1]),
    "header in words": text(headings(lambda name: f" {name.replace('_', ' ').title()} ")),
    "header in camel case": text(headings(lambda name: name.title().replace("_", ""))),
    "padded cells": text(lambda frame: " " + frame.astype(str) + " "),
    "NULL": text(cells(["parent", "vector"], lambda column: column.replace("", "NULL"))),
    "day first": text(times("%d/%m/%Y %H:%M")),
    "month first": text(times("%m/%d/%Y %I:%M %p")),
    "dotted dates": text(times("%d.%m.%y %H:%M:%S")),
    "named months": text(times("%d %b %Y %H:%M")),
    "SAS dates": text(times("%d%b%Y:%H:%M:%S")),
    "UTC": text(times("%Y-%m-%dT%H:%M:%S.000Z")),
    "time zone": text(times("%Y-%m-%d %H:%M:%S%z", "America/New_York")),
    "TRUE": text(flags("FALSE", "TRUE")),
    "yes": text(flags("no", "Yes")),
    "gzip": text(suffix=".csv.gz"),
    "workbook": workbook,
    "Parquet": lambda frame, stem: cells(["time"], pd.to_datetime)(frame).to_parquet(stem.with_suffix(".parquet")),
    "JSON Lines": lambda frame, stem: frame.to_json(stem.with_suffix(".jsonl"), orient="records", lines=True),
    "JSON list": lambda frame, stem: frame.to_json(stem.with_suffix(".json"), orient="records", indent=2),
}


def flat(batch):
    return (
        [tensor for part in batch for tensor in flat(part)]
        if isinstance(batch, tuple)
        else [torch.as_tensor(batch or 0) if not torch.is_tensor(batch) else batch]
    )


def understood(model, tables, save, folder):
    """All that a model learns from: every batch of every part, and the vocabularies and texts that it stores."""
    for name, frame in tables.items():
        save(frame, folder / name)
    prepared, summary = created(model, folder, **TASKS[model][1])
    rng = np.random.default_rng(0)
    batches = [flat(prepared.collate(step, rng)) for part in Part for step in prepared.plan(part, rng)]
    words = {
        "gram": lambda: (
            prepared.task.encoder.nodes.ids,
            [attribute.model_dump() for attribute in prepared.task.encoder.attributes.every],
            prepared.task.encoder.codebook.name("a"),
        ),
        "dkn": lambda: (prepared.task.store.titles_by_id(), prepared.task.graph.triples.tolist()),
        "acf": lambda: (prepared.task.store.titles_by_id(), prepared.tags.names.ids),
        "dattn": lambda: (prepared.split.examples.texts, prepared.task.store.titles_by_id()),
    }[model]()
    return summary.counts, summary.left_out, words, [tensor.numpy().tobytes() for batch in batches for tensor in batch]


@pytest.fixture(scope="module", params=[pytest.param(m, marks=pytest.mark.xdist_group(f"saved {m}")) for m in TASKS])
def clean(request, tmp_path_factory):
    tables = TASKS[request.param][0]()
    return request.param, tables, understood(request.param, tables, text(), tmp_path_factory.mktemp("clean"))


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_what_the_clean_files_give(clean, form, tmp_path):
    model, tables, expected = clean
    found = understood(model, tables, FORMS[form], tmp_path)
    assert found[:3] == expected[:3]
    assert [ours == theirs for ours, theirs in zip(found[3], expected[3], strict=True)].count(False) == 0
