"""The diagnoses task."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation.metrics import Evaluation
from heedful.explain.messages import RawRequest
from heedful.explain.predictor import AnyPredictor
from heedful.features.privacy import MIN_PATIENTS
from heedful.features.splits import Part
from heedful.ragged import Floats, Ints
from heedful.ranking import best_first
from heedful.tables.dataset import Dataset
from heedful.tasks.diagnoses import evaluation, sample
from heedful.tasks.diagnoses.baselines import Baselines
from heedful.tasks.diagnoses.cases import VisitCases
from heedful.tasks.diagnoses.cohort import read_cohort
from heedful.tasks.diagnoses.encoder import Encoder
from heedful.tasks.diagnoses.examples import CohortExamples
from heedful.tasks.diagnoses.fitting import fit_encoder, notes_on, read_codebook
from heedful.tasks.diagnoses.layout import layout_for
from heedful.tasks.diagnoses.meanings import Meanings
from heedful.tasks.diagnoses.reading import VisitReader
from heedful.tasks.diagnoses.request import DiagnosisRequest
from heedful.tasks.diagnoses.settings import DiagnosisSettings
from heedful.tasks.diagnoses.splitting import split_cohort
from heedful.tasks.diagnoses.table_requests import table_requests
from heedful.tasks.diagnoses.targets import cut_examples, in_a_sentence, resolved_settings
from heedful.tasks.diagnoses.value_bands import by_value
from heedful.tasks.rows import Rows
from heedful.tasks.task import Split, Task

COMMON_CODES = 100


@dataclass
class DiagnosisTask(Task[CohortExamples]):
    request_type = DiagnosisRequest
    PERSON = "patient_id"
    layout, write_sample = staticmethod(layout_for), staticmethod(sample.write_sample)

    settings: DiagnosisSettings
    encoder: Encoder
    common_codes: list[str]
    baselines: Baselines | None = None

    @classmethod
    def fit(cls, dataset: Dataset, settings: DiagnosisSettings, seed: int) -> tuple[Self, Split[CohortExamples]]:
        cohort, summary = read_cohort(dataset, settings), dataset.summary
        settings = settings.model_copy(update={"code_letters": cohort.code_letters or "none"})
        codebook = read_codebook(dataset, cohort, settings)
        settings = resolved_settings(settings, codebook, cohort, dataset)
        split = split_cohort(cohort, cut_examples(cohort, dataset, codebook, settings), settings, seed, summary)
        _, examples, visits = split.examples
        encoder = fit_encoder(dataset, settings, codebook, split.examples, examples.take(split.parts[Part.TRAINING]))
        summary.notes += [*notes_on(encoder, cohort, visits), in_a_sentence(settings, codebook)]
        summary.count("labels", len(encoder.labels))
        for part, rows in split.parts.items():
            summary.count(f"{part.name.lower()} examples", len(rows))
        counts = cohort.patients_with_codes(visits)
        common = [cohort.codes[row] for row in best_first(counts, COMMON_CODES) if counts[row] >= MIN_PATIENTS]
        return cls(encoder.settings, encoder, common), split

    def save(self, contents: Contents, split: Split[CohortExamples]) -> None:
        cohort, examples, visits = split.examples
        training, validation = (examples.take(split.parts[part]) for part in (Part.TRAINING, Part.VALIDATION))
        self.baselines = self.baselines or Baselines.fit(self.encoder, cohort, training, validation, visits)
        self.baselines.save(contents)
        self.encoder.save(contents)
        contents.facts |= {
            "common_codes": self.common_codes,
            "unusable_codes": self.encoder.unusable_codes(cohort, visits),
        }

    @classmethod
    def load(cls, contents: Contents, settings: DiagnosisSettings) -> Self:
        return cls(settings, Encoder.load(contents, settings), contents.facts["common_codes"], Baselines.load(contents))

    @cached_property
    def meanings(self) -> Meanings:
        return Meanings(self.encoder)

    def read(self, requests: Sequence[DiagnosisRequest]) -> VisitCases:
        return VisitReader(requests, self.meanings).cases()

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        return table_requests(rows, self.encoder.codebook.systems)

    def held_out(self, dataset: Dataset, settings: DiagnosisSettings) -> tuple[CohortExamples, Ints]:
        codebook, labels = self.encoder.codebook, self.encoder.labels
        cohort = read_cohort(dataset, settings, codebook)
        examples = cut_examples(cohort, dataset, codebook, settings)
        if not len(examples):
            raise UserError("There is nothing to measure: no patient has a labelled visit that follows another.")
        if not any(label in labels for label in examples.labels):
            raise UserError(f"The data has none of this model's labels, such as {', '.join(labels.ids[:3])}.")
        dataset.summary.count("examples", len(examples))
        dataset.summary.notes.append(
            "A bundle holds no patient ids, so any training patients here flatter these figures."
        )
        return CohortExamples(cohort, examples, np.zeros(0, dtype=np.int64)), np.arange(len(examples))

    def evaluate(self, predictor: AnyPredictor, examples: CohortExamples, rows: Ints) -> Evaluation:
        assert self.baselines
        return evaluation.evaluate(
            predictor, self.encoder, self.baselines, examples.cohort, examples.examples.take(rows)
        )

    def example(self, lifts: Callable[[list[str]], Floats] = lambda codes: np.zeros(len(codes))) -> dict[str, Any]:
        """Four of the commonest codes, and the three common ones that raise some score the most, all of one system."""
        codebook, by_system = self.encoder.codebook, defaultdict(list)
        for code in sorted(self.common_codes, key=lambda code: not codebook.is_diagnosis(code)):
            by_system[codebook.split_prefix(code)[0]].append(code)
        common = next(iter(by_system.values()), [])
        codes = list(dict.fromkeys([*(common[n] for n in best_first(lifts(common), 3)), *common]))[:7]
        visits = {"2024-01-15": codes[2::3], "2024-04-02": codes[1::3], "2024-09-20": codes[::3]}
        typical = {a.name: a.typical() for a in self.encoder.attributes.named if a.typical() is not None}
        attributes = {"attributes": typical} if typical else {}
        return {
            "history": [{"time": time, "codes": own, **attributes} for time, own in visits.items() if own or not codes]
        }

    def predicts(self) -> str:
        return in_a_sentence(self.settings, self.encoder.codebook)

    def directory(self) -> dict[str, str]:
        return self.meanings.directory()

    def described(self) -> dict[str, Any]:
        return {"attributes": self.encoder.attributes.described()}

    def regroup(self, effects: pd.DataFrame) -> pd.DataFrame:
        return by_value(effects, (a.name for a in self.encoder.attributes.named if a.categories is None))


TASK = DiagnosisTask
