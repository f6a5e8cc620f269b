"""How long a trained translator takes over one sentence of about 20 words, on one thread."""

import argparse
import statistics
import time
from pathlib import Path

import heedful
from heedful.pipelines.devices import cpu_threads
from heedful.tasks.texts.formats.parallel import lines_of

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="A name, or a bundle's folder.")
parser.add_argument("sentences", type=Path, help="A file with one source on each line.")
arguments = parser.parse_args()
sources = [line for line in lines_of(arguments.sentences) if 20 <= len(line.split()) <= 22][:100]
with cpu_threads(1):
    predictor = heedful.load(arguments.model, device="cpu")
    predictor.predict({"source": sources[0]})
    for explain in ("none", "reasons", "effects"):
        times = []
        for source in sources:
            start = time.perf_counter()
            predictor.predict({"source": source, "explain": explain})
            times.append(1_000 * (time.perf_counter() - start))
        print(
            f"explain={explain}: median {statistics.median(times):.0f} ms, at most {max(times):.0f} ms, of {len(times)}"
        )
