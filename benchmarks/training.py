"""Training speed beside peers and plain versions, in CPU time on one thread, with batching included."""

import time
from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import Any

from benchmarks.generated import TITLES, tables_for
from benchmarks.padded import PaddedBahdanau, PaddedHan, steps_of
from benchmarks.plain import PlainAcf, PlainDattn
from benchmarks.rivals import pyhealth_rates, recommenders_rate
from benchmarks.table import Row
from heedful.pipelines.devices import choose_device
from heedful.pipelines.training.processes import ProcessGroup
from heedful.pipelines.training.trainer import Trainer
from heedful.tables.dataset import Source, read_dataset
from heedful.tasks.registry import model_named

ROUNDS, SECONDS, WARM_UP = 3, 3, 3  # the best round counts, as the best of PyHealth's three epochs does
PYHEALTH = {"dipole": "RETAIN", "gram": "RNN", "transformer": "Transformer"}
TARGETS = {512: {"dipole": 3, "gram": 5, "transformer": 3}, 128: {"dipole": 4, "gram": 3}}


def created(model: str, kind: Any = None, **given: Any) -> Any:
    kind = kind or model_named(model)
    settings = kind.SETTINGS.of(given)
    return kind.create(read_dataset(Source(tables_for(model)), kind.TASK.layout(settings)), settings, 0)


def rate_of(steps: Iterator[int], clock: Callable[[], float] = time.process_time) -> float:
    list(islice(steps, WARM_UP))
    rates = []
    for _ in range(ROUNDS):
        start, examples = clock(), 0
        while clock() - start < SECONDS:
            examples += next(steps)
        rates.append(examples / (clock() - start))
    return max(rates)


def our_steps(prepared: Any, device: str = "cpu") -> Iterator[int]:
    trainer = Trainer(prepared, 0, ProcessGroup(choose_device(device)))
    return (len(examples) for epoch in count(1) for examples, _ in trainer.steps_of_epoch(epoch))


def examples_a_second(prepared: Any) -> float:
    return rate_of(our_steps(prepared))


def diagnosis_rows() -> Iterator[Row]:
    for size, targets in TARGETS.items():
        ours = {model: created(model, labels="code", width=128, batch_size=size) for model in targets}
        theirs = pyhealth_rates(ours["gram"], [PYHEALTH[model] for model in targets])
        for model, target in targets.items():
            title, peer = f"{TITLES.get(model, model.title())} training, batch {size}", PYHEALTH[model]
            yield Row(title, examples_a_second(ours[model]), f"PyHealth's {peer}", theirs[peer], "examples/s", target)


def text_rows() -> Iterator[Row]:
    for title, prepared, plain in (
        ("HAN", created("han"), PaddedHan),
        ("HAN, `preset=paper`,", created("han", preset="paper"), PaddedHan),
        ("Bahdanau", created("bahdanau"), PaddedBahdanau),
    ):
        ours, theirs = examples_a_second(prepared), rate_of(steps_of(plain, prepared))
        yield Row(f"{title} training", ours, "A padded version", theirs, "examples/s", 2)


def rows() -> Iterator[Row]:
    yield from diagnosis_rows()
    yield from text_rows()
    dkn = created("dkn")
    ours = examples_a_second(dkn) * dkn.split.examples.shown.lengths.mean()
    yield Row("DKN training", ours, "Microsoft Recommenders' DKN", recommenders_rate(dkn), "candidates/s", 20)
    for model, title, plain in (("acf", "ACF", PlainAcf), ("dattn", "D-Attn", PlainDattn)):
        ours, slow = (examples_a_second(created(model, kind)) for kind in (None, plain))
        yield Row(f"{title} training", ours, "A plain version", slow, "examples/s", 5)
