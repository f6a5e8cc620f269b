"""Time and memory from a CSV file to the end of the first training step, at 1, 10 and 100 million rows."""

import argparse
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import heedful
from benchmarks.generated import FIRST_DAY, N_CODES, codes, skewed
from benchmarks.processes import WORK
from heedful.pipelines import histories
from heedful.pipelines.training.trainer import Trainer

ROWS_A_BATCH = 2_000_000
NAMES, VALUES_A_STAY = 40, 400


def named(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def in_batches(n_rows: int, shuffled: bool) -> list[np.ndarray]:
    rows = np.random.default_rng(0).permutation(n_rows) if shuffled else np.arange(n_rows)
    return np.array_split(rows, 1 + n_rows // ROWS_A_BATCH)


def visits(n_rows: int, shuffled: bool) -> Iterator[tuple[str, pa.Table]]:
    """From two to nine visits a patient, of three codes each."""
    rng, known = np.random.default_rng(0), pa.array(codes())
    patients = np.repeat(np.arange(n_rows // 10), rng.integers(2, 10, n_rows // 10))
    days = FIRST_DAY + rng.integers(3_000, size=1 + n_rows // 3)
    for rows in in_batches(n_rows, shuffled):
        own = {"patient_id": named("p", patients[rows // 3]), "time": days[rows // 3]}
        own |= {"code": known.take(skewed(rng, N_CODES, len(rows))), "system": pa.repeat("icd9", len(rows))}
        yield "visits", pa.table(own)


def measurements(n_rows: int, shuffled: bool) -> Iterator[tuple[str, pa.Table]]:
    """A stay of two days for each patient, with 400 values of 40 names, timed to the minute, and an outcome."""
    rng, n_stays = np.random.default_rng(0), n_rows // VALUES_A_STAY
    admitted = (FIRST_DAY + rng.integers(3_000, size=n_stays)).astype("datetime64[s]")
    for rows in in_batches(n_rows, shuffled):
        stays, names = rows // VALUES_A_STAY, skewed(rng, NAMES, len(rows))
        own = {"patient_id": named("p", stays), "time": admitted[stays] + 60 * rng.integers(48 * 60, size=len(rows))}
        own |= {"name": named("test ", names), "value": rng.normal(50 + names, 10).round(1)}
        yield "measurements", pa.table(own | {"unit": pa.repeat("mg/dL", len(rows))})
    outcomes = {"patient_id": named("p", np.arange(n_stays)), "time": admitted + 48 * 3_600}
    outcomes |= {"outcome": pa.repeat("died", n_stays), "value": (rng.random(n_stays) < 0.1).astype(int)}
    yield "outcomes", pa.table(outcomes)


KINDS = {"visits": (visits, {}), "measurements": (measurements, {"labels": "outcomes"})}


def written(kind: str, millions: int, order: str) -> Path:
    if not (folder := WORK / f"{kind}-{millions}-{order}").exists():
        (draft := folder.with_suffix(".draft")).mkdir(parents=True)
        for name, table in KINDS[kind][0](millions * 10**6, order == "shuffled"):
            with (draft / f"{name}.csv").open("ab") as file:
                options = pyarrow.csv.WriteOptions(include_header=not file.tell(), quoting_style="none")
                pyarrow.csv.write_csv(table, file, options)
        draft.rename(folder)
    return folder


def train_one_step(kind: str, folder: str) -> None:
    """Prints the seconds, without imports, and the process's peak resident memory, mapped files included."""
    train, start = heedful.train, time.perf_counter()

    def stop(*_: object, **__: object) -> None:
        print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, flush=True)
        os._exit(0)

    with patch.object(Trainer, "follow", stop):
        train("gram", folder, settings=KINDS[kind][1], device="cpu", output=WORK / "unfinished")


def cost_of(kind: str, folder: Path) -> list[float]:
    code = f"from benchmarks.first_step import train_one_step; train_one_step({kind!r}, {str(folder)!r})"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return list(map(float, done.stdout.split()))


def report(kind: str, order: str, sizes: list[int]) -> None:
    times = []
    for millions in sizes:
        histories.clear()
        seconds, gigabytes = cost_of(kind, folder := written(kind, millions, order))
        again = " Again: {:.1f} s, {:.1f} GB.".format(*cost_of(kind, folder)) if any(histories.kept()) else ""
        print(f"{kind}, {order}, {millions} million rows: {seconds:.1f} s, {gigabytes:.1f} GB.{again}", flush=True)
        times.append(seconds)
    print("Each size beside the one before:", *(f"{large / small:.1f}x" for small, large in pairwise(times)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", default=list(KINDS))
    parser.add_argument("--orders", nargs="+", default=["shuffled", "sorted"])
    parser.add_argument("--millions", nargs="+", type=int, default=[1, 10, 100])
    arguments, os.environ["HEEDFUL_HOME"] = parser.parse_args(), str(WORK / "home")
    for kind in arguments.kinds:
        for order in arguments.orders:
            report(kind, order, arguments.millions)
    histories.clear()
