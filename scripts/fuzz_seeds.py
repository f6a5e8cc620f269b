"""Small, valid data in every layout, for the fuzzer to damage."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from tests.tasks.diagnoses import test_hospital_formats as hospitals
from tests.tasks.diagnoses.test_training import HCUP
from tests.test_saved_forms import FORMS, TASKS


class Seed(NamedTuple):
    model: str
    folder: Path
    format: str | None
    settings: dict[str, Any]


def write_seeds(root: Path) -> list[Seed]:
    seeds = []

    def new(model: str, name: str, format_: str | None = None, **settings: Any) -> Path:
        seeds.append(Seed(model, root / name, format_, settings))
        seeds[-1].folder.mkdir()
        return seeds[-1].folder

    tables = {model: make() for model, (make, _) in TASKS.items()}
    for model, (_, settings) in TASKS.items():
        for form in ("CRLF", "day first", "JSON Lines", "Parquet", "workbook"):
            folder = new(model, f"{model} {form}", **settings)
            for name, frame in tables[model].items():
                FORMS[form](frame, folder / name)
    folder = new("gram", "hcup", horizon_days=90, split="time")
    tables["gram"]["visits"].to_csv(folder / "visits.csv", index=False)
    (folder / "ccs_multi_dx_tool_2015.csv").write_text(HCUP)
    write_hospitals(new)
    write_news(new, tables["dkn"])
    write_shops(new, tables["dattn"]["reviews"])
    return seeds


def write_hospitals(new: Any) -> None:
    def many(rows: pd.DataFrame) -> pd.DataFrame:
        return pd.concat(
            [rows.assign(**{c: str(n) + rows[c] for c in ("patient", "stay") if c in rows}) for n in range(1, 9)]
        )

    stays, people = many(hospitals.STAYS).reset_index(drop=True), many(hospitals.PEOPLE).reset_index(drop=True)
    for write in (hospitals.mimic, hospitals.meds, hospitals.omop):
        for labels in ("readmission", "code"):
            write(
                new("gram", f"{write.__name__} {labels}", write.__name__, labels=labels, attributes="age,sex"),
                stays=stays,
                people=people,
            )
    names = {"patient": "DESYNPUF_ID", "stay": "CLM_ID", "admitted": "CLM_ADMSN_DT", "discharged": "CLM_THRU_DT"}
    claims = stays.rename(columns=names | {"code": "ICD9_DGNS_CD_1", "procedure": "ICD9_PRCDR_CD_1"})
    claims.to_csv(new("dipole", "synpuf", "synpuf", labels="readmission") / "A_Inpatient_Claims.csv", index=False)


def write_news(new: Any, tables: dict[str, pd.DataFrame]) -> None:
    def write(path: Path, rows: list[tuple[Any, ...]], separator: str = "\t") -> None:
        path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows), encoding="utf-8")

    log, titles = tables["impressions"], dict(tables["items"].to_numpy().tolist())
    shown = (log["item_id"] + "-" + log["clicked"].astype(str)).groupby([log["user_id"], log["time"]]).agg(" ".join)
    folder, entities = new("dkn", "mind", "mind"), json.dumps([{"WikidataId": "Q1", "SurfaceForms": ["plan"]}])
    write(folder / "behaviors.tsv", [(n, *key, "news-1", row) for n, (key, row) in enumerate(shown.items())])
    write(folder / "news.tsv", [(item, "c", "s", title, "", "", entities, "[]") for item, title in titles.items()])
    write(folder / "entity_embedding.vec", [("Q1", 0.1, 0.2), ("Q2", 0.3, 0.4)])
    folder = new("dkn", "dkn", "dkn")
    write(
        folder / "raw_train.txt", [(user, titles[item], clicked, "1:plan") for user, item, _, clicked in log.to_numpy()]
    )
    write(folder / "kg.txt", [(1, "r", 2)])
    folder = new("dkn", "ntriples", word_vectors=str(folder.parent / "ntriples" / "words.txt"))
    for name in ("impressions", "items", "mentions"):
        tables[name].to_csv(folder / f"{name}.csv", index=False)
    write(
        folder / "triples.nt", [("<org:1>", "<r>", "_:b", "."), ("<org:1>", "<x/label>", '"Org\\u0031"@en', ".")], " "
    )
    write(folder / "words.txt", [("plan", 0.1, 0.2), ("deal", 0.3, 0.1)], " ")


def write_shops(new: Any, reviews: pd.DataFrame) -> None:
    reviews = reviews.assign(time=range(len(reviews)))
    folder = new("acf", "movielens", "movielens")
    (folder / "ratings.dat").write_text(
        reviews.drop(columns="text").to_csv(index=False, header=False).replace(",", "::")
    )
    (folder / "movies.dat").write_text("gear-1::Film (1995)::Drama|War\n")
    for format_, file, names in (
        ("amazon", "Music_5.json", ("reviewerID", "asin", "overall", "reviewText", "unixReviewTime")),
        ("yelp", "yelp_review.json", ("user_id", "business_id", "stars", "text", "date")),
    ):
        reviews.set_axis(names, axis=1).to_json(new("dattn", format_, format_) / file, orient="records", lines=True)
