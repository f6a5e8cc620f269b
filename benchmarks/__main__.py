"""`make bench`: each ratio, measured side by side in one run on generated data, as a Markdown table."""

import argparse
from importlib import import_module

from benchmarks.processes import WORK, cost_of
from benchmarks.table import HEADINGS
from heedful.pipelines.devices import cpu_threads
from heedful.progress import console

PARTS = ("training", "next_item", "serving", "scoring")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=PARTS, help=f"Any of: {', '.join(PARTS)}.")
parts, console.quiet = parser.parse_args().parts, True
WORK.mkdir(parents=True, exist_ok=True)
print(HEADINGS)
with cpu_threads(1):
    for part in parts:
        for row in import_module(f"benchmarks.{part}").rows():
            print(row, flush=True)
print(f"`heedful --help` took {min(cost_of('heedful', '--help').seconds for _ in range(3)):.2f} s.")
