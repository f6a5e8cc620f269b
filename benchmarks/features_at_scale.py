"""Time and memory of building features, from a CSV file to examples, at 1 and 10 million visit rows."""

import time

import heedful
from benchmarks.generated import visits
from benchmarks.processes import WORK, cost_of
from heedful.progress import console

PATIENTS_A_MILLION_ROWS = 60_600

if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    console.quiet, seconds = True, []
    for millions in (0.001, 1, 10):  # the first pays for the imports
        if not (path := WORK / f"visits-{millions}.csv").exists():
            visits(int(millions * PATIENTS_A_MILLION_ROWS)).sample(frac=1, random_state=0).to_csv(path, index=False)
        cost = cost_of("heedful", "check", "gram", path)
        start = time.perf_counter()
        heedful.check("gram", path)
        seconds.append(time.perf_counter() - start)
        print(f"{millions * 1e6:,.0f} rows: {seconds[-1]:.1f} s. As a command: {cost}", flush=True)
    print(f"Ten times the rows take {seconds[2] / seconds[1]:.1f}x as long.")
