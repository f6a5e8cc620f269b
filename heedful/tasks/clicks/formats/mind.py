"""MIND, the Microsoft News Dataset: `behaviors.tsv`, `news.tsv` and, where present, `entity_embedding.vec`."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd

from heedful.errors import UserError
from heedful.tables.files import find_file, read_text, required_file
from heedful.tables.reader import read_headless
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tables.times import read_times
from heedful.tasks.recommenders.columns import GLOSSARY

BEHAVIORS = ("impression_id", "user_id", "time", "history", "shown")
NEWS = ("item_id", "category", "subcategory", "title", "abstract", "url", "title_entities", "abstract_entities")


def read_mind(folder: Path, summary: Summary) -> dict[str, Table]:
    behaviors = read_headless(required_file(folder, "behaviors", "mind"), BEHAVIORS, GLOSSARY)
    behaviors = summary.drop_incomplete(behaviors, "behaviors", "user_id", "time", "shown")
    times = pd.to_datetime(read_times(behaviors, "time", "month_first").values, unit="s")
    behaviors = replace(behaviors, frame=behaviors.frame.assign(time=times.strftime("%Y-%m-%dT%H:%M:%S")))
    news = read_headless(required_file(folder, "news", "mind"), NEWS, GLOSSARY)
    tables = {
        "impressions": impressions_of(behaviors),
        "earlier_clicks": earlier_clicks_of(behaviors),
        "items": Table(news.frame[["item_id", "title"]], news.origin),
        "mentions": mentions_of(news),
    }
    if vectors := find_file(folder, "entity_embedding"):
        cells = pd.Series(read_text(vectors).splitlines(), dtype=str).str.extract(r"^(\S+)\s+(.*\S)")
        frame = cells.set_axis(["entity_id", "vector"], axis=1).set_axis(cells.index + 1).dropna()
        tables["entity_vectors"] = Table(frame, str(vectors))
    return tables


def impressions_of(behaviors: Table) -> Table:
    rows = behaviors.frame.drop(columns="history").assign(shown=behaviors["shown"].str.split()).explode("shown")
    shown = rows.pop("shown").astype(str)
    table = Table(rows.assign(item_id=shown.str[:-2], clicked=shown.str[-1]), behaviors.origin)
    problem = "must be like N123-1 or N123-0. MIND's test set has no labels, so it cannot train or measure a model."
    table.refuse(~shown.str.fullmatch(r".+-[01]"), "Impressions", problem)
    return table


def earlier_clicks_of(behaviors: Table) -> Table:
    """The history on each user's first impression, oldest first. Later clicks are in the impressions themselves."""
    first = behaviors.frame.sort_values(["time", "history"]).drop_duplicates("user_id")
    clicks = first[["user_id"]].assign(item_id=first["history"].str.split()).explode("item_id").dropna()
    return Table(clicks.assign(position=clicks.groupby("user_id").cumcount()).astype(str), behaviors.origin)


def mentions_of(news: Table) -> Table:
    rows, numbers = [], []
    for number, item, entities in zip(news.frame.index, news["item_id"], news["title_entities"], strict=True):
        try:
            found = [
                (item, entity["WikidataId"], text)
                for entity in json.loads(entities or "[]")
                for text in entity.get("SurfaceForms") or [entity.get("Label", "")]
            ]
        except (ValueError, TypeError, KeyError, AttributeError):
            raise UserError(f"{news.origin}, row {number}: the title's entities are not MIND's JSON list.") from None
        rows += found
        numbers += [number] * len(found)
    return Table(pd.DataFrame(rows, index=numbers, columns=["item_id", "entity_id", "text"], dtype=str), news.origin)
