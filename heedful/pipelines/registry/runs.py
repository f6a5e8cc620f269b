"""One MLflow run: its settings, its curves as they grow, and what was measured."""

from __future__ import annotations

import time
from collections.abc import Mapping
from threading import Thread
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunInfo, RunTag

from heedful.errors import UserError
from heedful.evaluation.result import Epoch, Record, Trial
from heedful.home import report_path
from heedful.pipelines.registry.mlflow_calls import reporting_failures
from heedful.progress import say

MODEL_TAG = "heedful.model"


class Run:
    def __init__(self, client: MlflowClient, info: RunInfo) -> None:
        self.client, self.id, self.artifacts = client, info.run_id, info.artifact_uri
        self.epochs_logged = len(client.get_metric_history(self.id, "validation_loss"))
        self.curve: list[Epoch] = []
        self.sender: Thread | None = None
        self.has_failed = False

    def log_settings(self, settings: Mapping[str, Any]) -> None:
        """MLflow refuses a second value, which a run that is resumed on another machine may have."""
        logged = self.client.get_run(self.id).data.params
        self.client.log_batch(self.id, params=[Param(key, str(v)) for key, v in settings.items() if key not in logged])

    def watch(self, curve: list[Epoch]) -> None:
        """A server that is down for a while must neither end a training nor slow it. A later call catches up."""
        self.curve = list(curve)
        if not (self.sender and self.sender.is_alive()):
            self.sender = Thread(target=self.try_to_send, daemon=True)
            self.sender.start()

    def try_to_send(self) -> None:
        try:
            with reporting_failures():
                self.send(self.curve)
        except UserError as error:
            if not self.has_failed:
                say(f"{error} Training goes on, and its epochs are sent later.")
            self.has_failed = True

    def send(self, curve: list[Epoch]) -> None:
        new = list(enumerate(curve, 1))[self.epochs_logged :]
        self.client.log_batch(self.id, [point for step, epoch in new for point in points(dict(epoch), step)])
        self.epochs_logged = len(curve)

    def log_curve(self, curve: list[Epoch]) -> None:
        if self.sender:
            self.sender.join()
        self.send(curve)

    def log_trial(self, trial: Trial) -> None:
        self.log_settings(trial.settings)
        self.log_curve(self.curve)
        figures = {} if trial.validation_loss is None else {"best_validation_loss": trial.validation_loss}
        self.client.log_batch(self.id, points(figures), tags=[RunTag("heedful.trial", trial.stopped or "complete")])

    def log_record(self, record: Record) -> None:
        """Also notes the run, and a copy of its report on this machine, in the result."""
        from heedful.evaluation.report import REPORT, write_report  # with matplotlib, which only this needs

        self.log_settings(record.settings | {"device": record.device})
        self.log_curve(record.curve)
        self.client.log_batch(
            self.id, points(figures_of(record)), tags=[RunTag(*tag) for tag in tags_of(record).items()]
        )
        write_report(record, report_path(self.id))
        self.client.log_text(self.id, report_path(self.id).read_text(encoding="utf-8"), REPORT)
        record.result.run_id = self.id


def points(values: Mapping[str, float], step: int = 0) -> list[Metric]:
    return [Metric(key, value, int(time.time() * 1000), step) for key, value in values.items()]


def tags_of(record: Record) -> dict[str, str]:
    result, headline = record.result, record.result.headline
    return {
        MODEL_TAG: result.model,
        "heedful.data_digest": record.data_digest,
        "heedful.synthetic": str(result.synthetic).lower(),
        "heedful.metric": headline,
        "heedful.value": str(result.metrics[headline]),
        "heedful.best_baseline": str(result.baselines[result.best_baseline[headline]][headline]),
        "heedful.verdict": result.verdict,
    }


def figures_of(record: Record) -> dict[str, float]:
    result = record.result
    figures = result.metrics | result.figures | ({"best_epoch": record.best_epoch} if record.best_epoch else {})
    if result.faithfulness:
        figures |= {f"faithfulness/{name}": value for name, value in result.faithfulness.figures().items()}
    if result.calibration:
        figures |= {f"calibration/{name}": estimate.value for name, estimate in result.calibration.figures.items()}
    for baseline, values in result.baselines.items():
        figures |= {f"{baseline}/{name}": value for name, value in values.items()}
    for name, baseline in result.best_baseline.items():
        figures |= {f"{part}/{name}": value for part, value in result.gains[baseline][name]}
    return figures
