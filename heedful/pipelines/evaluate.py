"""Measuring a trained model on other data, beside the baselines."""

import uuid
from collections.abc import Mapping
from os import PathLike
from typing import Any

from heedful.evaluation.report import write_report
from heedful.evaluation.result import Result
from heedful.features.splits import Part
from heedful.home import report_path
from heedful.pipelines.devices import cpu_threads
from heedful.pipelines.model_on_data import ModelOnData
from heedful.pipelines.predictions import checked_predictions_file, write_predictions
from heedful.pipelines.registry.references import Reference, locate
from heedful.tables.dataset import Data, Source, TableSource


def evaluate(
    name: Reference,
    data: Data,
    *,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    tables: Mapping[str, TableSource] | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    predictions: str | PathLike[str] | None = None,
) -> Result:
    """`settings` say how to read the data, or what to report. Of the training data, only the test part counts."""
    source = Source(data, format, columns or {}, tables or {})
    file = checked_predictions_file(predictions)
    with cpu_threads():
        model = ModelOnData.read(locate(name), source, settings or {}, device)
        model = earlier if (earlier := model.before_refit()).has_own_parts else model
        evaluation = model.evaluate(*(model.own_parts(Part.TEST) if model.has_own_parts else model.held_out()))
        model.dataset.summary.show(model.dataset.synthetic)
        record = model.record(evaluation)
        if file:
            write_predictions(evaluation, model.predictor, file)
    if model.located.version is None:
        write_report(record, report_path(uuid.uuid4().hex))
    else:
        from heedful.pipelines.registry.store import Store

        with Store().run(f"evaluate {model.located}") as run:
            run.log_record(record)
    return record.result
