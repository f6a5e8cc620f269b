"""`heedful update` with a day's 100,000 events and 1,000 items, and `heedful forget`, on a million-event model.

    python -m benchmarks.daily_update acf dkn dattn

A small model is trained, and grown to that size by an update, since training would only take longer.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import heedful
from benchmarks.generated import Tables, named, skewed, tables_for, texts
from heedful.progress import console

N_USERS, N_ITEMS = 50_000, 20_000


def tables(model: str, n_events: int, items: np.ndarray, start: int) -> Tables:
    rng, ids = np.random.default_rng(start), named("i", items)
    events = pd.DataFrame(
        {
            "user_id": named("u", rng.integers(N_USERS, size=n_events)),
            "item_id": named("i", skewed(rng, items.max() + 1, n_events)),
            "time": start + np.arange(n_events),
        }
    )
    titles, groups = pd.DataFrame({"item_id": ids, "title": texts(rng, len(ids), 10)}), items % 50
    if model == "dattn":
        written = pd.array(texts(rng, 20_000, 60), dtype="str")[rng.integers(20_000, size=n_events)]
        return {"items": titles, "reviews": events.assign(rating=rng.integers(1, 6, n_events), text=written)}
    if model == "dkn":
        mentions = pd.DataFrame({"item_id": ids, "entity_id": named("e", items)})
        triples = pd.DataFrame({"head": named("e", items), "relation": "in", "tail": named("g", groups)})
        return {"items": titles, "impressions": events.assign(clicked=1), "mentions": mentions, "triples": triples}
    tags = pd.DataFrame({"item_id": ids, "component": named("t", groups)})
    return {"items": titles.assign(price=groups), "interactions": events, "components": tags}


def timed(*arguments: str) -> str:
    start = time.monotonic()
    subprocess.run([sys.executable, "-m", "heedful", *arguments], check=True, capture_output=True)
    return f"{time.monotonic() - start:.0f} s"


def main(models: list[str]) -> None:
    console.quiet = True
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["HEEDFUL_HOME"] = f"{scratch}/home"
            heedful.train(model, tables_for(model, 0.1), settings={"epochs": 1})
            heedful.update(model, tables(model, 1_010_000, np.arange(N_ITEMS), start=10**6))
            for name, rows in tables(model, 100_000, N_ITEMS + np.arange(1_000), start=10**7).items():
                rows.to_csv(Path(scratch, f"{name}.csv"), index=False)
            print(model, heedful.load(model).scorer.task.held(), "update", timed("update", model, scratch), end=", ")
            print("forget in three versions", timed("forget", model, "--user", "u7"), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
