"""Amazon's review files of 2014, 2018 and 2023, and the Yelp Open Dataset."""

from pathlib import Path

import pandas as pd

from heedful.errors import UserError
from heedful.tables.files import find_file, find_files, opened
from heedful.tables.reader import read_named
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.recommenders.columns import GLOSSARY

AMAZON_BEFORE_2023 = {
    "user_id": "reviewerID",
    "item_id": "asin",
    "rating": "overall",
    "text": "reviewText",
    "time": "unixReviewTime",
}
# In 2023 a product's variants share a parent, which is what its metadata describes.
AMAZON_2023 = {"user_id": "user_id", "item_id": "parent_asin", "rating": "rating", "text": "text", "time": "timestamp"}
YELP = {"user_id": "user_id", "item_id": "business_id", "rating": "stars", "text": "text", "time": "date"}


def start_of(file: Path) -> bytes:
    with opened(file) as stream:
        return stream.read(100_000).replace(b"\0", b"")


def read_amazon(path: Path, summary: Summary) -> dict[str, Table]:
    metadata = find_files(path, "meta_*") if path.is_dir() else []
    files = (
        [file for file in find_files(path, "*") if ".json" in file.name.lower() and file not in metadata]
        if path.is_dir()
        else [path]
    )
    if len(files) != 1:
        raise UserError(
            f"--format amazon needs one JSON Lines file of reviews, and {path} holds {len(files)}. Name the file."
        )
    columns = AMAZON_BEFORE_2023 if b"reviewerID" in start_of(files[0]) else AMAZON_2023
    reviews = read_named(files[0], columns, GLOSSARY)
    if columns is AMAZON_2023:
        milliseconds = pd.to_numeric(reviews["time"], errors="coerce")
        reviews.frame["time"] = reviews["time"].mask(milliseconds > 1e11, (milliseconds / 1000).astype(str))
    tables = {"reviews": reviews}
    if len(metadata) == 1 and start_of(metadata[0]).startswith(b"{'"):
        summary.notes.append("The metadata of 2014 is not JSON, so items have no titles.")
    elif len(metadata) == 1:
        items = read_named(metadata[0], {"item_id": columns["item_id"], "title": "title"}, GLOSSARY)
        tables["items"] = items.where(~items["item_id"].duplicated())
    return tables


def read_yelp(path: Path, summary: Summary) -> dict[str, Table]:
    file = find_file(path, "*review") if path.is_dir() else path
    if not file:
        raise UserError(f"--format yelp found no file named like yelp_academic_dataset_review.json in {path}.")
    tables = {"reviews": read_named(file, YELP, GLOSSARY)}
    if businesses := find_file(path, "*business"):
        tables["items"] = read_named(businesses, {"item_id": "business_id", "title": "name"}, GLOSSARY)
    return tables
