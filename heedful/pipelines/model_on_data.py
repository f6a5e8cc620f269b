"""A trained model, with some data as that model reads it: what `evaluate`, `calibrate` and `compare` start from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from heedful.bundle import Bundle, read_before_refit, read_bundle
from heedful.evaluation.metrics import Evaluation
from heedful.evaluation.result import Record
from heedful.features.splits import Part
from heedful.pipelines.devices import choose_device
from heedful.pipelines.located import Located
from heedful.pipelines.measure import measure
from heedful.pipelines.predictors import ModelPredictor, predictor_of, reading_settings, settings_of
from heedful.pipelines.sampling import sampled_requests
from heedful.ragged import Ints
from heedful.tables.dataset import Dataset, Source, read_dataset
from heedful.tasks.registry import model_named
from heedful.tasks.settings import Settings
from heedful.tasks.task import AnyTask

PEOPLE, REQUESTS = 5_000, 50_000  # the sample on which inputs are counted


@dataclass(frozen=True)
class ModelOnData:
    located: Located
    bundle: Bundle
    reading: Settings
    dataset: Dataset
    digest: str

    @classmethod
    def read(cls, located: Located, source: Source, settings: Mapping[str, Any], device: str) -> ModelOnData:
        manifest = (bundle := read_bundle(located.folder)).manifest
        kind = model_named(manifest.model)
        reported = settings.keys() & set(kind.SETTINGS.REPORTING)
        if reported:
            manifest.settings |= settings_of(manifest, {key: settings[key] for key in reported}).model_dump(
                mode="json", include=reported
            )
        reading = reading_settings(manifest, {key: value for key, value in settings.items() if key not in reported})
        dataset = read_dataset(source, kind.TASK.layout(reading))
        dataset.device = str(choose_device(device))
        return cls(located, bundle, reading, dataset, dataset.digest())

    def with_bundle(self, bundle: Bundle) -> ModelOnData:
        tables, grouped = dict(self.dataset.tables), dict(self.dataset.grouped)
        return replace(self, bundle=bundle, dataset=replace(self.dataset, tables=tables, grouped=grouped))

    def before_refit(self) -> ModelOnData:
        """The model that was measured, which has not seen the held-out rows."""
        return self.with_bundle(read_before_refit(self.located.folder, self.bundle) or self.bundle)

    @cached_property
    def predictor(self) -> ModelPredictor:
        return predictor_of(self.bundle, self.located, self.dataset.device)

    @cached_property
    def task(self) -> AnyTask:
        return self.predictor.scorer.task.with_side_tables(self.dataset)

    @property
    def has_own_parts(self) -> bool:
        """Whether this is the training data, and some of it was held out."""
        manifest = self.bundle.manifest
        return self.digest == manifest.data_digest and not (manifest.refitted or manifest.revised)

    def own_parts(self, *parts: Part) -> tuple[Any, Ints]:
        manifest, names = self.bundle.manifest, " and ".join(part.name.lower() for part in parts)
        split = self.task.fit(self.dataset, settings_of(manifest), manifest.seed)[1]
        self.dataset.summary.notes.append(f"This is the training data, so only its {names} part is used.")
        if manifest.measured_facts is not None:
            self.dataset.summary.notes.append("It is scored by the model as it was before its refit.")
        return split.examples, np.sort(np.concatenate([split.parts[part] for part in parts]))

    def held_out(self) -> tuple[Any, Ints]:
        task, reading = self.task, self.reading
        usage = self.predictor.usage(
            list(islice(sampled_requests(self.dataset, task, reading, PEOPLE), REQUESTS)), PEOPLE
        )
        self.dataset.summary.unusable = usage.checked(
            reading.unusable_in_training(self.bundle.manifest.facts), (*reading.allow_missing, *task.MAY_BE_NEW)
        )
        return task.held_out(self.dataset, reading)

    def evaluate(self, examples: Any, rows: Ints) -> Evaluation:
        return self.task.evaluate(self.predictor, examples, rows)

    def record(self, evaluation: Evaluation) -> Record:
        return measure(evaluation, self.predictor, self.bundle.manifest, self.dataset, self.digest)
