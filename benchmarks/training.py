"""Training speed beside peers and plain versions, in CPU time on one thread, with batching included."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.generated import tables_for
from benchmarks.plain import PlainAcf, PlainDattn
from benchmarks.rivals import pyhealth_rates, recommenders_rate
from benchmarks.table import Row
from heedful.features.splits import Part
from heedful.pipelines.devices import choose_device
from heedful.pipelines.training.processes import ProcessGroup
from heedful.pipelines.training.trainer import Trainer
from heedful.tables.dataset import Source, read_dataset
from heedful.tasks.registry import model_named

ROUNDS, SECONDS, WARM_UP = 3, 3, 3  # the best round counts, as the best of PyHealth's three epochs does


def created(model: str, kind: Any = None, **given: Any) -> Any:
    kind = kind or model_named(model)
    settings = kind.SETTINGS.of(given)
    return kind.create(read_dataset(Source(tables_for(model)), kind.TASK.layout(settings)), settings, 0)


def examples_a_second(prepared: Any, device: str = "cpu", clock: Callable[[], float] = time.process_time) -> float:
    trainer, rng = Trainer(prepared, 0, ProcessGroup(choose_device(device))), np.random.default_rng(0)
    steps = (step for _ in range(1_000) for step in prepared.plan(Part.TRAINING, rng))
    for _ in range(WARM_UP):
        trainer.step(next(steps), rng)
    rates = []
    for _ in range(ROUNDS):
        start, examples = clock(), 0
        while clock() - start < SECONDS:
            loss = trainer.step(step := next(steps), rng)
            trainer.follow(horizon=100)
            examples += len(step)
        loss.item()  # waits for a GPU to finish
        rates.append(examples / (clock() - start))
    return max(rates)


def rows() -> Iterator[Row]:
    dipole, gram = (created(model, labels="code", width=128) for model in ("dipole", "gram"))
    theirs = pyhealth_rates(gram)
    yield Row("Dipole training", examples_a_second(dipole), "PyHealth's RETAIN", theirs["RETAIN"], "examples/s", 3)
    yield Row("GRAM training", examples_a_second(gram), "PyHealth's RNN", theirs["RNN"], "examples/s", 5)
    dkn = created("dkn")
    ours = examples_a_second(dkn) * dkn.split.examples.shown.lengths.mean()
    yield Row("DKN training", ours, "Microsoft Recommenders' DKN", recommenders_rate(dkn), "candidates/s", 20)
    for model, title, plain in (("acf", "ACF", PlainAcf), ("dattn", "D-Attn", PlainDattn)):
        ours, slow = (examples_a_second(created(model, kind)) for kind in (None, plain))
        yield Row(f"{title} training", ours, "A plain version", slow, "examples/s", 5)
