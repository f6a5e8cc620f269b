"""Cells and columns as other programs write them."""

import pandas as pd
import pyreadstat
import pytest

import heedful
from heedful.errors import UserError
from heedful.features.vocabulary import Ids
from heedful.tables.reader import read_table
from heedful.tasks.diagnoses import sample as diagnoses
from heedful.tasks.recommendations import sample as recommendations
from heedful.tasks.recommenders.columns import recommender_table
from tests.helpers import created, table

ITEMS = recommender_table("items", ("item_id", "title"))
SHOP = recommendations.generate(60)
VISITS = diagnoses.generate(60)["visits"]


def read(tmp_path, content):
    (tmp_path / "items.csv").write_bytes(content.encode())
    return read_table(tmp_path / "items.csv", ITEMS)


@pytest.mark.parametrize(
    "cell", ["105.0", "105.00", '"105,0"', "'105", "'105'", "b'105'", '="105"', "['105']", "\u200b105"]
)
def test_an_id_is_one_id_however_it_is_wrapped(tmp_path, cell):
    assert read(tmp_path, f"item_id,title\n105,a\n{cell},a\n")["item_id"].tolist() == ["105", "105"]


def test_ids_that_only_look_like_decimals_or_quotes_stay(tmp_path):
    ids = ["007.0", "1.10", "1.000", "O'Neil", "'tis"]
    assert read(tmp_path, "item_id,title\n" + "".join(f"{id_},a\n" for id_ in ids))["item_id"].tolist() == ids


def test_a_model_finds_an_id_in_its_other_spelling():
    assert Ids(["105.0", "7"]).rows(["105", "105.0", "7.0", "007"]).tolist() == [0, 0, 1, -1]


@pytest.mark.parametrize(
    ("cell", "title"),
    [
        (r'"The \"Blue\" Kettle"', 'The "Blue" Kettle'),
        (r'"A \"Tale\", or Two"', 'A "Tale", or Two'),
        (r'"Size 5\""', 'Size 5"'),
        (r'"C:\files\"', "C:\\files\\"),
        (r'"a \""b"', 'a \\"b'),
        (r"b'Caf\xc3\xa9'", "Café"),
        ("Tom &amp; Jerry&#39;s R&D", "Tom & Jerry's R&D"),
        ("Acme™ for 5 €", "Acme™ for 5 €"),
        ("Acme™", "Acme™"),
    ],
)
def test_a_title_is_read_as_it_was_meant(tmp_path, cell, title):
    assert read(tmp_path, f'item_id,title\n1,{cell}\n2,"next"\n')["title"].tolist() == [title, "next"]


@pytest.mark.parametrize("word", ["NULL", "nan", "None", "Unknown"])
def test_a_word_for_missing_that_fills_an_id_column_is_nobody(word):
    rows = SHOP["interactions"]
    summary = heedful.check("acf", rows.assign(user_id=rows["user_id"].mask(rows.index % 3 == 0, word)))
    assert summary.left_out["interactions rows with no user_id"] == len(rows[::3])
    assert heedful.check("acf", rows.replace({"user_id": {"shopper-1": word}})).counts["users"] == 60


@pytest.mark.parametrize(
    "write", ["|".join, ";".join, ", ".join, " ".join, str, lambda tags: str(tags).replace(",", "")]
)
def test_several_tags_in_a_cell_are_several_tags(write):
    cells = SHOP["components"].groupby("item_id")["component"].agg(list).map(write).reset_index()
    joined, apart = (created("acf", SHOP | {"components": rows})[0] for rows in (cells, SHOP["components"]))
    assert (joined.tags.names.ids, joined.tags.rows.values.tolist()) == (
        apart.tags.names.ids,
        apart.tags.rows.values.tolist(),
    )


def test_a_tag_of_several_words_stays_whole():
    tags = table("item_id,component\nitem-0,Science Fiction\nitem-1,Film Noir\nitem-2,Fiction\nitem-3,a|b")
    assert heedful.check("acf", SHOP | {"components": tags[:3]}).counts["tags"] == 3
    assert heedful.check("acf", SHOP | {"components": tags}, settings={"tag_separator": "none"}).counts["tags"] == 4


def test_an_optional_column_under_another_name_is_read_or_asked_about():
    rows = SHOP["interactions"]
    assert heedful.check("acf", rows.rename(columns={"time": "timestamp"})).period == heedful.check("acf", rows).period
    renamed = rows.rename(columns={"time": "InvoiceDate"})
    with pytest.raises(UserError, match="--column time=InvoiceDate"):
        heedful.check("acf", renamed)
    assert heedful.check("acf", renamed, columns={"time": ""}).period is None
    with pytest.raises(UserError, match="--column user_id=CustomerID --column time=InvoiceDate"):
        heedful.check("acf", renamed.rename(columns={"user_id": "CustomerID"}))
    with pytest.raises(UserError, match="--column clicked=label"):
        heedful.check("dkn", rows.assign(label=0))


def test_a_column_is_declared_absent_on_the_command_line(run, tmp_path):
    SHOP["interactions"].rename(columns={"time": "watch_time"}).to_csv(tmp_path / "rows.csv", index=False)
    assert "There is no `time` column" in run("check", "acf", "rows.csv", "--column", "time=").out


@pytest.mark.parametrize("suffix", ["dta", "sav", "xport"])
def test_a_statistics_file_reads_like_its_csv(tmp_path, suffix):
    rows, file = (
        VISITS.assign(time=pd.to_datetime(VISITS["time"]).dt.date),
        tmp_path / f"visits.{suffix.replace('xport', 'xpt')}",
    )
    labels = {"variable_value_labels": {"system": {9: "icd9", 1: "icd10"}}} if suffix != "xport" else {}
    rows = rows.assign(system=rows["system"].map({"icd9": 9, "icd10": 1})) if labels else rows
    getattr(pyreadstat, f"write_{suffix}")(rows, file, **labels)
    ours, clean = heedful.check("gram", tmp_path), heedful.check("gram", VISITS)
    assert (ours.counts, ours.notes, ours.period) == (clean.counts, clean.notes, clean.period)
    file.write_bytes(b"something else")
    with pytest.raises(UserError, match=r"cannot be read as a (Stata|SPSS|SAS) file"):
        heedful.check("gram", file)


def test_recboles_atomic_files(tmp_path):
    seconds = pd.to_datetime(SHOP["interactions"]["time"]).astype("datetime64[s]").astype("int64")
    headings = ["user_id:token", "item_id:token", "timestamp:float"]
    SHOP["interactions"].assign(time=seconds).set_axis(headings, axis=1).to_csv(
        tmp_path / "s.inter", sep="\t", index=False
    )
    items = SHOP["items"].join(SHOP["components"].groupby("item_id")["component"].agg(" ".join), on="item_id")
    headings = ["item_id:token", "item_title:token_seq", "class:token_seq"]
    items.set_axis(headings, axis=1).to_csv(tmp_path / "s.item", sep="\t", index=False)
    (ours, summary), (clean, expected) = created("acf", tmp_path, format="recbole"), created("acf", SHOP)
    assert (ours.task.store.titles_by_id(), ours.tags.names.ids) == (
        clean.task.store.titles_by_id(),
        clean.tags.names.ids,
    )
    assert summary.period == expected.period
    assert [rows.tolist() for rows in ours.split.parts.values()] == [
        rows.tolist() for rows in clean.split.parts.values()
    ]
    with pytest.raises(UserError, match="--format recbole"):
        heedful.check("acf", tmp_path)


def claims(**others):
    rows = VISITS.query("system == 'icd9'").assign(code=lambda rows: rows["code"].str.replace(".", ""))
    return rows[["patient_id", "time"]].assign(DX1=rows["code"], DX2=rows["code"].shift(), DX3="", **others)


@pytest.mark.parametrize(
    ("name", "cells"), [("DXCCS1", ["98", "108", "157"]), ("DXPOA1", ["Y", "N"]), ("DX_DATE", ["2015-03-02"])]
)
def test_a_pattern_that_matches_a_column_of_something_else_is_refused(name, cells):
    rows = claims(**{name: lambda rows: (cells * len(rows))[: len(rows)]})
    with pytest.raises(UserError, match=f"also matches {name},.*--column code=DX1,DX2,DX3"):
        heedful.check("gram", rows, columns={"code": "DX*"})


def test_counts_and_row_numbers_are_those_of_the_file():
    rows = claims(DX_E1="E8889").reset_index(drop=True)
    summary = heedful.check("gram", rows.assign(time=rows["time"].mask(rows.index < 4)), columns={"code": "DX*"})
    assert (summary.counts["rows"], summary.left_out["visits rows with no time"]) == (len(rows), 4)
    with pytest.raises(UserError, match=r"row 6 \(and 1 more\): 'time'"):
        heedful.check(
            "gram", rows.assign(time=rows["time"].mask(rows.index.isin([5, 9]), "soon")), columns={"code": "DX*"}
        )
