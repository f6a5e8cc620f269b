"""Generated tables of any size, with requests for them. They are for timing, and hold no signal."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import heedful
from heedful.features.icd import built_in_catalogue
from heedful.progress import console

Tables = dict[str, pd.DataFrame]
FIRST_DAY = np.datetime64("2015-01-01")
TITLES = {"dipole": "Dipole", "gram": "GRAM", "dkn": "DKN", "acf": "ACF", "dattn": "D-Attn"}
N_CODES, N_WORDS = 500, 10_000


def skewed(rng: np.random.Generator, n: int, size: int | tuple[int, ...]) -> np.ndarray:
    """Numbers below n, of which the small ones are the commonest."""
    return (n * rng.random(size) ** 2).astype(np.int64)


def named(prefix: str, numbers: np.ndarray) -> pd.Series:
    return prefix + pd.Series(numbers).astype(str)


def codes() -> np.ndarray:
    ids = built_in_catalogue().table["id"]
    leaves = ids[ids.str.fullmatch(r"ICD9:\d{3}\.\d\d")].str.removeprefix("ICD9:").to_numpy()
    return np.random.default_rng(0).choice(leaves, N_CODES, replace=False)


def texts(rng: np.random.Generator, n: int, words: int) -> list[str]:
    return [" ".join(f"w{word}" for word in row) for row in skewed(rng, N_WORDS, (n, words)).tolist()]


def visits(n_patients: int, seed: int = 0) -> pd.DataFrame:
    """From two to nine visits a patient, of three codes each."""
    rng = np.random.default_rng(seed)
    patients = np.repeat(np.arange(n_patients), rng.integers(2, 10, n_patients))
    days = pd.Series(np.arange(FIRST_DAY, FIRST_DAY + 3_000).astype(str)).array[rng.integers(3_000, size=len(patients))]
    columns = {"patient_id": named(f"p{seed}-", patients).array, "time": days}
    rows = pd.DataFrame(columns).iloc[np.repeat(np.arange(len(patients)), 3)]
    return rows.assign(code=pd.array(codes(), dtype="str")[skewed(rng, N_CODES, len(rows))], system="icd9")


def clicks(scale: float) -> Tables:
    """2,000 titles of ten words, and 1,000 readers who each click one of five articles, 50 times."""
    rng, n_items, n_impressions = np.random.default_rng(0), int(2_000 * scale), int(50_000 * scale)
    ids, titles = named("i", np.arange(n_items)), texts(rng, n_items, 10)
    shown = (skewed(rng, n_items, n_impressions)[:, None] + 37 * np.arange(5)) % n_items
    impressions = {
        "user_id": named("u", np.repeat(np.arange(n_impressions) % (n_impressions // 50), 5)),
        "item_id": named("i", shown.ravel()),
        "time": np.repeat(np.arange(n_impressions), 5),
        "clicked": np.tile([1, 0, 0, 0, 0], n_impressions),
    }
    entities = named("e", np.arange(n_items) // 2)
    return {
        "impressions": pd.DataFrame(impressions),
        "items": pd.DataFrame({"item_id": ids, "title": titles}),
        "mentions": pd.DataFrame({"item_id": ids, "entity_id": entities, "text": [t.split()[0] for t in titles]}),
        "triples": pd.DataFrame(
            {"head": entities, "relation": "in", "tail": named("g", rng.integers(50, size=n_items))}
        ),
    }


def interactions(scale: float, n_items: int | None = None) -> Tables:
    """2,000 users with 50 of 4,000 items each. An item has five tags and a price."""
    rng, n_rows, n_items = np.random.default_rng(0), int(100_000 * scale), n_items or int(4_000 * scale)
    rows = {
        "user_id": named("u", np.arange(n_rows) % (n_rows // 50)),
        "item_id": named("i", skewed(rng, n_items, n_rows)),
    }
    tags = {
        "item_id": named("i", np.repeat(np.arange(n_items), 5)),
        "component": named("t", rng.integers(300, size=5 * n_items)),
    }
    items = pd.DataFrame({"item_id": named("i", np.arange(n_items)), "price": rng.integers(10_000, size=n_items) / 100})
    events = pd.DataFrame(rows).assign(time=np.arange(n_rows))
    return {"interactions": events, "items": items, "components": pd.DataFrame(tags)}


def reviews(scale: float) -> Tables:
    """10,000 reviews of 60 words, by 1,000 users, of 500 items."""
    rng, n_rows = np.random.default_rng(0), int(10_000 * scale)
    rows = {
        "user_id": named("u", rng.integers(n_rows // 10, size=n_rows)),
        "item_id": named("i", skewed(rng, n_rows // 20, n_rows)),
        "rating": rng.integers(1, 6, n_rows),
        "text": texts(rng, n_rows, 60),
        "time": np.arange(n_rows),
    }
    return {"reviews": pd.DataFrame(rows)}


def sentences(rng: np.random.Generator, lengths: np.ndarray, prefix: str = "w") -> list[str]:
    """Words' counts fall as one over their rank, as a language's do."""
    words = np.split((N_WORDS ** rng.random(lengths.sum())).astype(int), lengths.cumsum()[:-1])
    return [" ".join(f"{prefix}{word}" for word in own.tolist()).capitalize() + "." for own in words]


def around(rng: np.random.Generator, median: int, size: int) -> np.ndarray:
    return np.ceil(rng.lognormal(np.log(median), 0.35, size)).astype(int)


def documents(scale: float) -> Tables:
    """3,000 texts of about 8 sentences of about 20 words, in 20 classes."""
    rng, n_documents = np.random.default_rng(0), int(3_000 * scale)
    text = [" ".join(sentences(rng, around(rng, 20, count))) for count in around(rng, 8, n_documents)]
    return {"documents": pd.DataFrame({"text": text, "label": named("c", rng.integers(20, size=n_documents))})}


def pairs(scale: float) -> Tables:
    """10,000 sentences of about 12 words, each with a translation of about its length."""
    rng = np.random.default_rng(0)
    lengths = around(rng, 12, int(10_000 * scale))
    others = np.maximum(1, lengths + rng.integers(-2, 3, len(lengths)))
    return {"pairs": pd.DataFrame({"source": sentences(rng, lengths), "target": sentences(rng, others, "v")})}


def tables_for(model: str, scale: float = 1) -> Tables:
    makers = {"dkn": clicks, "acf": interactions, "sasrec": interactions, "dattn": reviews}
    makers |= {"han": documents, "bahdanau": pairs}
    return makers[model](scale) if model in makers else {"visits": visits(int(5_000 * scale))}


def requests_for(model: str, count: int, length: int = 20) -> Iterator[dict[str, Any]]:
    """With `length` entries of history. DKN has 50 candidates, and D-Attn 10."""
    rng, known = np.random.default_rng(1), codes().tolist()

    def drawn(among: int, n: int) -> list[int]:
        return rng.choice(among, n, replace=False).tolist()

    for number in range(count):
        request: dict[str, Any] = {"id": f"r{number}", "k": 10}
        if model == "dattn":
            items, written = drawn(400, length + 10), texts(rng, length, 60)
            history = [
                {"item_id": f"i{n}", "rating": 1 + n % 5, "text": t} for n, t in zip(items, written, strict=False)
            ]
            yield request | {"history": history, "candidates": [f"i{n}" for n in items[length:]]}
        elif model in ("dkn", "acf"):
            items = [f"i{n}" for n in drawn(2_000, length + 50)]
            yield request | {"history": items[:length]} | ({"candidates": items[length:]} if model == "dkn" else {})
        else:
            days = np.sort(FIRST_DAY + drawn(3_000, length)).astype(str).tolist()
            firsts = rng.integers(N_CODES - 2, size=length).tolist()
            yield request | {
                "history": [{"time": d, "codes": known[n : n + 3]} for d, n in zip(days, firsts, strict=True)]
            }


def cases_of(model: str, count: int) -> Iterator[tuple[str, Iterator[dict[str, Any]]]]:
    """A row's title and its requests. D-Attn's cost depends on whether it must read the user's reviews."""
    if model != "dattn":
        yield TITLES[model], requests_for(model, count)
        return
    yield "D-Attn, reviews sent", requests_for(model, min(count, 10_000))
    rated, rng = reviews(1)["reviews"].groupby("user_id")["item_id"].agg(set), np.random.default_rng(1)

    def of_stored_user(number: int) -> dict[str, Any]:
        user = rated.index[number % len(rated)]
        items = [item for n in rng.choice(400, 40, replace=False) if (item := f"i{n}") not in rated[user]]
        return {"id": f"r{number}", "user_id": user, "candidates": items[:10]}

    yield "D-Attn, stored user", map(of_stored_user, range(count))


def write_lines(requests: Iterator[dict[str, Any]], path: Path) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(request) + "\n" for request in requests)
    return path


def bundle_of(model: str, folder: Path, tables: Tables | None = None, name: str | None = None) -> Path:
    """A model of the default size after one epoch, which is kept for the next run."""
    bundle, console.quiet = folder / (name or model), True
    if not (bundle / "manifest.json").exists():
        settings = {"epochs": 1, "refit": False}
        heedful.train(model, tables or tables_for(model), name=name, settings=settings, output=bundle)
    return bundle
