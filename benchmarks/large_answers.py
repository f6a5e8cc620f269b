"""`heedful score` on requests whose answers are large: ACF with 50 pictured items, and many predictions explained."""

import pandas as pd

import heedful
from benchmarks.generated import interactions, write_lines
from benchmarks.processes import WORK, cost_of
from heedful.tasks.recommendations.sample import picture

N_ITEMS = 200
BUNDLE = WORK / "acf-pictures"


def train() -> None:
    (folder := WORK / "pictures").mkdir(parents=True, exist_ok=True)
    items = pd.DataFrame({"item_id": [f"i{n}" for n in range(N_ITEMS)], "image": [f"{n}.jpg" for n in range(N_ITEMS)]})
    for number, name in enumerate(items["image"]):
        picture(number, (60, 90)).save(folder / name)
    items.to_csv(folder / "items.csv", index=False)
    interactions(0.05, N_ITEMS)["interactions"].to_csv(folder / "interactions.csv", index=False)
    heedful.train("acf", folder, settings={"epochs": 1, "image_model": "pixels"}, output=BUNDLE)


if __name__ == "__main__":
    if not BUNDLE.exists():
        train()
    request = {"history": [f"i{n}" for n in range(50)]}
    for count, predictions in ((100, 10), (4_000, 10), (400, 100)):
        asked = write_lines(
            iter([request | {"k": predictions, "explain_top": predictions}] * count), WORK / "large.jsonl"
        )
        for output in (WORK / "answers.jsonl", WORK / "answers.parquet"):
            cost = cost_of("heedful", "score", BUNDLE, asked, "--output", output, "--device=cpu", "--restart")
            print(
                f"{count:,} requests of {predictions}, {output.stat().st_size / 1e6:,.0f} MB of {output.suffix}: {cost}"
            )
            output.unlink()
