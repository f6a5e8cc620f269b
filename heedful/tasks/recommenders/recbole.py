"""RecBole's atomic files: `.inter` and, where present, `.item`, `.link` and `.kg`. Each heading gives its type."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from heedful.errors import UserError
from heedful.tables.files import find_files, plain_name
from heedful.tables.reader import read_named, read_table
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.recommenders.columns import GLOSSARY, recommender_table

INTERACTIONS = recommender_table(
    "interactions", ("user_id", "item_id"), ("time", "rating", "label"), decisive=("time",)
)
ITEMS = recommender_table("items", ("item_id",), keeps_others=True)
MIN_ITEMS_A_TAG = 2  # on average; a field with fewer is a name or an id


def read_recbole(path: Path, summary: Summary) -> dict[str, Table]:
    files = atomic_files(path)
    table = read_table(files[".inter"], INTERACTIONS)
    if table.has("label"):
        table = summary.drop(table, ~table.flags("label"), "interactions whose label is 0")
    return {"interactions": replace(table, frame=table.frame.drop(columns="label", errors="ignore")), **items_in(files)}


def read_recbole_clicks(path: Path, summary: Summary) -> dict[str, Table]:
    files = atomic_files(path)
    table = read_table(files[".inter"], recommender_table("impressions", ("user_id", "item_id", "time"), ("label",)))
    tables = {"impressions": replace(table, frame=table.frame.rename(columns={"label": "clicked"}))}
    tables |= {name: table for name, table in items_in(files).items() if name == "items"}
    if ".link" in files:
        tables["mentions"] = read_named(files[".link"], {"item_id": "item_id", "entity_id": "entity_id"}, GLOSSARY)
    if ".kg" in files:
        tables["triples"] = read_named(
            files[".kg"], {end: f"{end}_id" for end in ("head", "relation", "tail")}, GLOSSARY
        )
    return tables


def atomic_files(path: Path) -> dict[str, Path]:
    """Those of one data set, by suffix."""
    found = [file for file in find_files(path, "*") if plain_name(file).suffix == ".inter"] if path.is_dir() else [path]
    if len(found) != 1:
        raise UserError(f"--format recbole needs one .inter file, and {path} holds {len(found)}. Name the file.")
    stem = plain_name(found[0]).stem
    others = {
        plain_name(file).suffix: file for file in find_files(found[0].parent, "*") if plain_name(file).stem == stem
    }
    return others | {".inter": found[0]}


def items_in(files: dict[str, Path]) -> dict[str, Table]:
    """The field called title or name is the title. Any other of tokens gives tags."""
    if ".item" not in files:
        return {}
    table = read_table(files[".item"], ITEMS)
    types = {field: field.rpartition(":")[2] for field in table.frame if field != "item_id"}
    title = next((field for field in types if field.partition(":")[0].lower().endswith(("title", "name"))), None)
    tags = [pd.DataFrame(columns=["item_id", "component"], dtype=str)]
    for field in (field for field, type_ in types.items() if type_.startswith("token") and field != title):
        cells = table[field].str.split(" ") if types[field] == "token_seq" else table[field]
        own = table.frame[["item_id"]].assign(component=cells).explode("component").query("component != ''")
        tags += [own.astype(str)] if len(own) >= MIN_ITEMS_A_TAG * own["component"].nunique() else []
    items = table.frame[["item_id"]].assign(title=table[title] if title else "")
    return {"items": Table(items, table.origin), "components": Table(pd.concat(tags), table.origin)}
