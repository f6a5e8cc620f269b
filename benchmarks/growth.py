"""Time and peak memory of the whole `heedful train` command, for one epoch, and again at ten times the data."""

import tempfile
from pathlib import Path

from benchmarks.generated import TITLES, tables_for
from benchmarks.processes import cost_of

SCALES = (0.3, 3)

if __name__ == "__main__":
    for model, title in TITLES.items():
        for scale in SCALES:
            with tempfile.TemporaryDirectory() as folder:
                tables = tables_for(model, scale)
                for name, rows in tables.items():
                    rows.to_csv(Path(folder, f"{name}.csv"), index=False)
                options = ["--set=epochs=1", *([] if "visits" in tables else ["--set=refit=false"])]
                cost = cost_of("heedful", "train", model, folder, *options, "--output", Path(folder, "bundle"))
            print(f"{title}, {len(next(iter(tables.values()))):,} rows: {cost}", flush=True)
