"""Grouping the rows of a million patients for `heedful score`, in the command's own process and with workers."""

import time
from contextlib import ExitStack

from benchmarks.batch_at_scale import write_table
from benchmarks.generated import bundle_of
from benchmarks.processes import WORK
from heedful.bundle import read_manifest
from heedful.pipelines.batch.inputs import Input
from heedful.pipelines.batch.score import Cluster
from heedful.pipelines.predictors import reading_settings
from heedful.tasks.registry import task_named

if __name__ == "__main__":
    given = Input.of(write_table(10), None, {}, {})
    settings = reading_settings(read_manifest(bundle_of("gram", WORK)), {})
    for workers in (None, 2):
        with ExitStack() as stack:
            cluster, start, used = Cluster(stack, workers, None), time.perf_counter(), time.process_time()
            given.open(task_named("diagnoses"), settings, False, WORK / "rows", cluster.on_local_workers)
            seconds, own = time.perf_counter() - start, time.process_time() - used
            print(
                f"{workers or 'No'} workers: {seconds:.0f} s, with {own:.0f} CPU-seconds in this process.", flush=True
            )
