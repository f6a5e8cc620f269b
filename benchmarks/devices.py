"""Training on a GPU beside the same machine's CPU, by the wall clock, at the default batch size and a larger one."""

import argparse
import time

from benchmarks.generated import TITLES
from benchmarks.training import created, our_steps, rate_of
from heedful.pipelines.devices import cpu_threads
from heedful.progress import console

LARGER = 8

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("models", nargs="*", default=[*TITLES, "transformer", "sasrec", "han", "bahdanau"])
parser.add_argument("--device", default="cuda")
arguments, console.quiet = parser.parse_args(), True
print("| Model | Batch | Examples a second on the device | On the CPU | Ratio |\n|---|---|---|---|---|")
with cpu_threads():
    for model in arguments.models:
        default = created(model)
        for prepared in (default, created(model, batch_size=LARGER * default.settings.batch_size)):
            there, here = (rate_of(our_steps(prepared, on), time.perf_counter) for on in (arguments.device, "cpu"))
            size = prepared.settings.batch_size
            print(f"| {model} | {size:,} | {there:,.0f} | {here:,.0f} | {there / here:.1f}x |", flush=True)
