"""Partitions on Dask. Workers need Heedful, but no file of ours: the bundle and the rows travel to them."""

from __future__ import annotations

import logging
import tempfile
import threading
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import dask
import torch
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin, as_completed, get_worker

from heedful.bundle import files_of
from heedful.errors import UserError, without_values
from heedful.pipelines.batch.partitions import Partition
from heedful.pipelines.batch.work import JobOptions, PartitionScorer, Scored
from heedful.pipelines.devices import LARGEST_KEPT, MOST_KEPT
from heedful.progress import say
from heedful.version import VERSION

T = TypeVar("T")
PARTITIONS_A_THREAD = 2
CONNECT_SECONDS = 15
LOCAL_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.limit": "1h",
    # Dask's default hands every freed tensor back to the system, and a quarter of the time goes on page faults.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": MOST_KEPT,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": LARGEST_KEPT,
}


class ScorerPlugin(WorkerPlugin):
    """The scheduler hands this to every worker, one that joins later or replaces a dead one included."""

    def __init__(self, folder: Path, options: JobOptions, device: str) -> None:
        self.files = {file.name: file.read_bytes() for file in files_of(folder)}
        self.options, self.device, self.version = options, device, VERSION
        self.scorer: PartitionScorer | None = None

    def setup(self, worker: Any) -> None:
        self.lock = threading.Lock()

    def loaded(self, worker: Any) -> PartitionScorer:
        """By the first task, since loading in `setup` would stop the worker's heartbeat."""
        with self.lock:
            if self.scorer is None:
                if self.version != VERSION:
                    raise UserError(f"A worker has Heedful {VERSION}. Install {self.version} on them all.")
                with tempfile.TemporaryDirectory(dir=worker.local_directory) as folder:
                    for name, content in self.files.items():
                        Path(folder, name).write_bytes(content)
                    self.scorer = PartitionScorer(Path(folder), self.options, device_for(worker.name, self.device))
                worker.log_event("heedful", "loaded")
            return self.scorer


def device_for(worker: object, device: str) -> str:
    """Dask does not assign GPUs, so a local cluster's workers, which are numbered, take them in turn."""
    if device in ("auto", "cuda") and isinstance(worker, int) and torch.cuda.is_available():
        return f"cuda:{worker % torch.cuda.device_count()}"
    return device


def guarded(work: Callable[..., T], *arguments: Any) -> T | Exception:
    """A failure is returned, not raised: Dask would log its message, which may quote a row."""
    try:
        return work(*arguments)
    except UserError as error:
        return UserError(str(error))
    except OSError as error:
        return OSError(error.errno, error.strerror)
    except Exception as error:
        return RuntimeError(f"A worker failed with {without_values(error)}")


def score_partition(plugin: str, partition: Partition) -> Scored:
    torch.set_num_threads(1)
    worker = get_worker()
    return worker.plugins[plugin].loaded(worker)(partition)


def results_on(client: Client, jobs: Sequence[Callable[[], T]]) -> Iterator[T]:
    """All are begun at once, the first first."""
    futures = [client.submit(guarded, job, pure=False, priority=-number) for number, job in enumerate(jobs)]
    return map(outcome_of, futures)


@contextmanager
def connected(workers: int | None, scheduler: str | None) -> Iterator[Client]:
    with ExitStack() as stack:
        address: Any = scheduler
        if workers:
            stack.enter_context(dask.config.set(LOCAL_SETTINGS))
            # By default Dask's pages listen on every interface.
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            address = stack.enter_context(cluster)
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise UserError(f"No Dask scheduler answers at {scheduler}. Give one like tcp://HOST:8786.") from None
        yield stack.enter_context(client)


def scored_on(client: Client, plugin: ScorerPlugin, partitions: Iterable[Partition]) -> Generator[Scored, None, None]:
    """In the order in which they finish, with only a few under way, so that memory does not grow with the input."""
    name, running = f"heedful-{uuid.uuid4().hex}", as_completed(loop=client.loop)
    if not (threads := sum(client.nthreads().values())):
        say("The cluster has no worker yet. Waiting for one.")
    try:
        client.register_plugin(plugin, name)
    except ImportError:
        raise UserError("The cluster's scheduler and workers must have Heedful installed.") from None
    unfinished: dict[int, Partition] = {}

    def submit(partition: Partition) -> None:
        unfinished[partition.number] = partition
        key = f"{name}-{partition.number}-{partition.scored + partition.refused}"
        running.add(client.submit(guarded, score_partition, name, partition, key=key))

    def pieces(left_running: int) -> Iterator[Scored]:
        while len(unfinished) > left_running:
            piece = outcome_of(next(running))
            if rest := piece.rest_of(unfinished.pop(piece.number)):
                submit(rest)
            yield piece

    try:
        for partition in partitions:
            submit(partition)
            yield from pieces(PARTITIONS_A_THREAD * threads)
            threads = sum(client.nthreads().values()) if partition.number % 16 == 0 else threads
        yield from pieces(0)
    finally:
        with suppress(OSError, ValueError):
            client.unregister_worker_plugin(name)


def outcome_of(future: Any) -> Any:
    try:
        outcome = future.result()
    except KilledWorker:
        raise UserError(
            "Workers keep dying on one partition, perhaps for lack of memory. Run again to resume."
        ) from None
    future.release()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
