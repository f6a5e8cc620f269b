"""Time and memory of building features, from a CSV file to examples, at 1 and 10 million visit rows."""

from functools import partial
from timeit import repeat

import heedful
from benchmarks.generated import visits
from benchmarks.processes import WORK, cost_of
from heedful.progress import console

PATIENTS_A_MILLION_ROWS = 60_600


def best_seconds(millions: int, order: str) -> float:
    if not (path := WORK / f"visits-{millions}-{order}.csv").exists():
        rows = visits(millions * PATIENTS_A_MILLION_ROWS)
        (rows.sample(frac=1, random_state=0) if order == "shuffled" else rows).to_csv(path, index=False)
    cost = cost_of("heedful", "check", "gram", path)
    seconds = min(repeat(partial(heedful.check, "gram", path), "gc.enable()", repeat=3, number=1))
    print(f"{millions} million rows, {order}: {seconds:.1f} s. As a command: {cost}", flush=True)
    return seconds


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    console.quiet = True
    for order in ("by-patient", "shuffled"):
        small, large = (best_seconds(millions, order) for millions in (1, 10))
        print(f"Ten times the rows take {large / small:.1f}x as long.")
