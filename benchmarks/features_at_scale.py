"""Time and memory of building features, from a CSV file to examples, at 1 and 10 million visit rows."""

from benchmarks.generated import visits
from benchmarks.processes import WORK, cost_of

PATIENTS_A_MILLION_ROWS = 60_600

if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    costs = []
    for millions in (0.001, 1, 10):
        if not (path := WORK / f"visits-{millions}.csv").exists():
            visits(int(millions * PATIENTS_A_MILLION_ROWS)).sample(frac=1, random_state=0).to_csv(path, index=False)
        costs.append(cost_of("heedful", "check", "gram", path))
        print(f"{millions * 1e6:,.0f} rows: {costs[-1]}", flush=True)
    start, small, large = (cost.seconds for cost in costs)
    print(
        f"Ten times the rows take {large / small:.1f}x as long. "
        f"Less start-up, {(large - start) / (small - start):.1f}x."
    )
