"""Measuring a trained model on other data, beside the baselines."""

import uuid
from collections.abc import Mapping
from itertools import islice
from typing import Any

from heedful.bundle import read_bundle
from heedful.evaluation.report import write_report
from heedful.evaluation.result import Result
from heedful.features.splits import Part
from heedful.home import report_path
from heedful.pipelines.devices import choose_device, cpu_threads
from heedful.pipelines.measure import measure
from heedful.pipelines.predictors import predictor_of, reading_settings, settings_of
from heedful.pipelines.registry.references import Reference, locate
from heedful.pipelines.sampling import sampled_requests
from heedful.tables.dataset import Data, Source, TableSource, read_dataset
from heedful.tasks.registry import model_named

PEOPLE, REQUESTS = 5_000, 50_000  # the sample on which inputs are counted


def evaluate(
    name: Reference,
    data: Data,
    *,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    tables: Mapping[str, TableSource] | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> Result:
    """`settings` may only say how to read the data. Given the training data, only its test part is measured."""
    located = locate(name)
    bundle = read_bundle(located.folder)
    manifest, kind = bundle.manifest, model_named(bundle.manifest.model)
    reading = reading_settings(manifest, settings or {})
    with cpu_threads():
        dataset = read_dataset(Source(data, format, columns or {}, tables or {}), kind.TASK.layout(reading))
        dataset.device, digest = str(choose_device(device)), dataset.digest()
        predictor = predictor_of(bundle, located, device)
        task = predictor.scorer.task
        if digest == manifest.data_digest and not manifest.refitted:
            split = task.fit(dataset, settings_of(manifest), manifest.seed)[1]
            evaluation = task.evaluate(predictor, split.examples, split.parts[Part.TEST])
            dataset.summary.notes.append("This is the training data, so only its test part is measured.")
        else:
            task = task.with_side_tables(dataset)
            usage = predictor.usage(list(islice(sampled_requests(dataset, task, reading, PEOPLE), REQUESTS)), PEOPLE)
            dataset.summary.unusable = usage.checked(
                reading.unusable_in_training(manifest.facts), (*reading.allow_missing, *task.MAY_BE_NEW)
            )
            evaluation = task.evaluate(predictor, *task.held_out(dataset, reading))
        dataset.summary.show(dataset.synthetic)
        record = measure(evaluation, predictor, manifest, dataset, digest)
    record.result.predicts = bundle.record["result"].get("predicts")
    if located.version is None:
        write_report(record, report_path(uuid.uuid4().hex))
    else:
        from heedful.pipelines.registry.store import Store

        with Store().run(f"evaluate {located}") as run:
            run.log_record(record)
    return record.result
