"""MovieLens, in its CSV, `::` and 100K layouts. Genres and the decade are tags."""

from pathlib import Path

import pandas as pd

from heedful.tables.files import find_file, plain_name, required_file
from heedful.tables.reader import read_headless, read_named
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.recommenders.columns import GLOSSARY

RATINGS = {"user_id": "userId", "item_id": "movieId", "rating": "rating", "time": "timestamp"}
MOVIES = {"item_id": "movieId", "title": "title", "genres": "genres"}
GENRES_OF_100K = (
    "unknown|Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|Film-Noir|Horror|Musical|"
    "Mystery|Romance|Sci-Fi|Thriller|War|Western"
)


def read_movielens(folder: Path, summary: Summary) -> dict[str, Table]:
    movies: Table | None = None
    if (folder / "u.data").is_file():
        ratings, movies = read_headless(folder / "u.data", list(RATINGS), GLOSSARY), movies_of_100k(folder / "u.item")
    else:
        ratings = read_either(required_file(folder, "ratings", "movielens"), RATINGS)
        if file := find_file(folder, "movies"):
            movies = read_either(file, MOVIES)
    tables = {"interactions": Table(ratings.frame, ratings.origin)}
    if movies:
        genres = movies.frame.assign(component=movies["genres"].str.split("|")).explode("component")
        decades = movies.frame.assign(component=movies["title"].str.extract(r"\((\d{3})\d\)\s*$")[0] + "0s")
        tags = pd.concat([genres, decades])[["item_id", "component"]].dropna().astype(str)
        tables["items"] = Table(movies.frame[["item_id", "title"]], movies.origin)
        tables["components"] = Table(tags[~tags["component"].isin(["", "(no genres listed)"])], movies.origin)
    return tables


def read_either(file: Path, columns: dict[str, str]) -> Table:
    if plain_name(file).suffix == ".dat":
        return read_headless(file, list(columns), GLOSSARY, "::")
    return read_named(file, columns, GLOSSARY)


def movies_of_100k(file: Path) -> Table:
    genres = GENRES_OF_100K.split("|")
    table = read_headless(file, ("item_id", "title", "released", "on_video", "url", *genres), GLOSSARY, "|")
    listed = [
        "|".join(g for g, flag in zip(genres, flags, strict=True) if flag == "1")
        for flags in table.frame[genres].to_numpy()
    ]
    return Table(table.frame.assign(genres=listed), table.origin)
