"""The DKN authors' files: `raw_train.txt` and, where present, `kg.txt`. `raw_test.txt` may be named for `evaluate`."""

from pathlib import Path

import pandas as pd

from heedful.tables.files import find_file, plain_name, required_file
from heedful.tables.reader import read_headless
from heedful.tables.summary import Summary
from heedful.tables.table import Table, content_hash
from heedful.tasks.recommenders.columns import GLOSSARY

ROWS_AN_IMPRESSION = 10


def read_dkn(path: Path, summary: Summary) -> dict[str, Table]:
    file = required_file(path, "raw_train", "dkn") if path.is_dir() else path
    table = read_headless(file, ("user_id", "title", "clicked", "entities"), GLOSSARY)
    table = summary.drop_incomplete(table, "click", "user_id", "title")
    rows = table.frame.assign(clicked=table.flags("clicked").astype(int).astype(str))
    rows["item_id"] = [f"{digest:016x}" for digest in content_hash(rows["title"])]
    mentions = rows[["item_id"]].assign(pair=rows["entities"].str.split(";")).explode("pair")
    mentions[["entity_id", "text"]] = mentions.pop("pair").astype(str).str.extract(r"^\s*([^:]*):?(.*)$")
    summary.notes.append(
        f"These files have no times, so each user's rows are dealt into impressions of {ROWS_AN_IMPRESSION}, in an "
        "order drawn from their content."
    )
    tables = {
        "impressions": Table(in_impressions(rows, later=plain_name(file).stem == "raw_test"), table.origin),
        "items": Table(rows[["item_id", "title"]].drop_duplicates(), table.origin),
        "mentions": Table(mentions[mentions["entity_id"] != ""].drop_duplicates(), table.origin),
    }
    if graph := find_file(file.parent, "kg"):
        tables["triples"] = read_headless(graph, ("head", "relation", "tail"), GLOSSARY)
    return tables


def in_impressions(rows: pd.DataFrame, later: bool) -> pd.DataFrame:
    """One row for each user and title, or a click could be in its own history. Times lie in [0, 1), or [1, 2)."""
    rows = rows.sort_values("clicked").drop_duplicates(["user_id", "item_id"], keep="last")
    rows = rows.iloc[content_hash(rows[["user_id", "item_id"]]).argsort()]
    dealt = rows[["user_id"]].assign(hand=rows.groupby("user_id").cumcount() // ROWS_AN_IMPRESSION)
    return rows[["user_id", "item_id", "clicked"]].assign(time=(later + content_hash(dealt) / 2.0**64).astype(str))
