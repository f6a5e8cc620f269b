"""The diagnoses task."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation.metrics import Evaluation
from heedful.evaluation.sections import Section
from heedful.explain.messages import RawRequest, Searched
from heedful.explain.nodes import Node
from heedful.explain.predictor import AnyPredictor
from heedful.explain.reasons import Topic
from heedful.explain.schema import Schema, object_of, value_among
from heedful.features.privacy import MIN_PATIENTS
from heedful.features.search import Directory
from heedful.features.splits import Part, rows_by_part
from heedful.ragged import Floats, Ints, sorted_set
from heedful.ranking import best_first
from heedful.tables.dataset import Dataset, Prepared
from heedful.tables.table import TableSpec
from heedful.tasks.diagnoses import evaluation, sample
from heedful.tasks.diagnoses.baselines import Baselines, share_for_baselines
from heedful.tasks.diagnoses.cases import VisitCases
from heedful.tasks.diagnoses.directories import code_directory, label_directory
from heedful.tasks.diagnoses.encoder import Encoder, storable_codes
from heedful.tasks.diagnoses.examples import CohortExamples
from heedful.tasks.diagnoses.fitting import fit_encoder, notes_on, read_codebook
from heedful.tasks.diagnoses.inputs_report import inputs_section
from heedful.tasks.diagnoses.layout import layout_for, person_tables
from heedful.tasks.diagnoses.meanings import Meanings
from heedful.tasks.diagnoses.preparation import read_cohort, with_subgroups
from heedful.tasks.diagnoses.reading import VisitReader
from heedful.tasks.diagnoses.request import DiagnosisRequest
from heedful.tasks.diagnoses.settings import DiagnosisSettings
from heedful.tasks.diagnoses.splitting import HeldOut, split_cohort, with_bounded_shares
from heedful.tasks.diagnoses.stored_cohort import restored, stored
from heedful.tasks.diagnoses.table_requests import TableRequests
from heedful.tasks.diagnoses.targets import cut_examples, in_a_sentence, resolved_settings
from heedful.tasks.diagnoses.topics import Topics, check_unmentioned
from heedful.tasks.diagnoses.value_bands import by_value, its_mean
from heedful.tasks.diagnoses.wording import Wording
from heedful.tasks.rows import Rows
from heedful.tasks.settings import Settings
from heedful.tasks.task import Split, Task

COMMON_CODES = 2_000  # which a search ranks by
EXAMPLE_CODES = 100


@dataclass
class DiagnosisTask(Task[CohortExamples]):
    request_type = DiagnosisRequest
    PERSON, UNITS, DETAILS = "patient_id", ("patient", "visit"), ("visit_id", "time")
    CALIBRATES = "each label"
    layout, write_sample = staticmethod(layout_for), staticmethod(sample.write_sample)

    settings: DiagnosisSettings
    encoder: Encoder
    common_codes: list[str]
    wording: Wording
    untrained: HeldOut | None
    baselines: Baselines | None = None

    @classmethod
    def person_tables(cls, settings: DiagnosisSettings) -> tuple[TableSpec, ...]:
        return person_tables(settings)

    @classmethod
    def preparation(cls, settings: DiagnosisSettings, seed: int) -> dict[str, Any]:
        """Which attributes are used, and so what the data's digest covers, also depends on the split."""
        own = {*DiagnosisSettings.model_fields.keys() - Settings.model_fields.keys(), *settings.READING}
        read = settings.model_dump(mode="json", include=own - {"refit", "window", "min_count", "subgroups"})
        shares = settings.model_dump(include={"validation_share", "test_share"}, exclude_unset=True)
        return read | ({"seed": seed} | shares if settings.attributes else {})

    @classmethod
    def prepare(cls, dataset: Dataset, settings: DiagnosisSettings) -> Prepared:
        return stored(read_cohort(dataset, settings))

    @classmethod
    def fit(cls, dataset: Dataset, settings: DiagnosisSettings, seed: int) -> tuple[Self, Split[CohortExamples]]:
        cohort, summary = restored(dataset.prepared or cls.prepare(dataset, settings)), dataset.summary
        cohort = with_subgroups(cohort, dataset)
        settings = settings.model_copy(update={"code_letters": cohort.code_letters or "none"})
        codebook = read_codebook(dataset, cohort, settings)
        check_unmentioned(settings.not_in_reasons, [*cohort.columns, *cohort.measurements.names], codebook, cohort)
        settings = resolved_settings(settings, codebook, cohort, dataset)
        examples = cut_examples(cohort, dataset, codebook, settings)
        settings = with_bounded_shares(settings, len(examples))
        split, held_out = split_cohort(cohort, examples, settings, seed, dataset)
        if settings.predicts_outcomes and settings.after_admission is not None:
            split = replace(split, examples=split.examples.with_visits_in_use())
        counts = cohort.patients_with_codes(visits := split.examples.training_visits)
        codes = storable_codes(codebook, cohort, visits, counts)
        encoder = fit_encoder(dataset, settings, codebook, split, codes)
        summary.notes += notes_on(encoder, cohort, int(np.count_nonzero(counts)) - len(codes))
        summary.notes.append(in_a_sentence(settings, codebook, encoder.labels))
        if (share := share_for_baselines(split)) < 1:
            summary.notes.append(f"The baselines are fitted on a random {share:.1%} of the training patients.")
        summary.count("labels", len(encoder.labels))
        for part, rows in split.parts.items():
            summary.count(f"{part.name.lower()} examples", len(rows))
        common = [cohort.codes[row] for row in best_first(counts, COMMON_CODES) if counts[row] >= MIN_PATIENTS]
        return cls(encoder.settings, encoder, common, Wording.read(dataset, encoder), held_out), split

    def refit(self, split: Split[CohortExamples]) -> tuple[Self, Split[CohortExamples]] | None:
        """Only the network learns from everyone. Vocabularies, ranges and baselines stay as they were measured."""
        parts = rows_by_part(np.full(len(split.examples.examples), Part.TRAINING, dtype=np.int8))
        return (replace(self, untrained=None), replace(split, parts=parts)) if self.settings.refit else None

    def save(self, contents: Contents, split: Split[CohortExamples]) -> None:
        cohort, examples, visits = split.examples
        self.baselines = self.baselines or Baselines.fit(self.encoder, split)
        is_unmeasured = self.encoder.series(cohort, examples).by_example.lengths == 0
        self.baselines.save(contents)
        self.encoder.save(contents)
        self.wording.save(contents)
        contents.facts |= {
            "held_out": self.untrained and self.untrained.model_dump(),
            "common_codes": self.common_codes,
            "unusable_codes": self.encoder.unusable_codes(cohort, visits),
            "unmeasured": round(float(is_unmeasured[split.parts[Part.TRAINING]].mean()), 2),
        }

    @classmethod
    def load(cls, contents: Contents, settings: DiagnosisSettings) -> Self:
        encoder, common = Encoder.load(contents, settings), contents.facts["common_codes"]
        untrained = HeldOut(**rule) if (rule := contents.facts.get("held_out")) else None
        return cls(settings, encoder, common, Wording.load(contents), untrained, Baselines.load(contents))

    @cached_property
    def meanings(self) -> Meanings:
        return Meanings(self.encoder)

    def read(self, requests: Sequence[DiagnosisRequest]) -> VisitCases:
        return VisitReader(requests, self.meanings).cases()

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        return (request for request, _ in TableRequests(rows, self.encoder).each())

    def detailed_requests(self, rows: Rows, per: str | None) -> Iterator[tuple[RawRequest, dict[str, Any]]]:
        return TableRequests(rows, self.encoder).each(self.DETAILS, per == "visit")

    def held_out(self, dataset: Dataset, settings: DiagnosisSettings) -> tuple[CohortExamples, Ints]:
        codebook, labels = self.encoder.codebook, self.encoder.labels
        cohort = with_subgroups(read_cohort(dataset, settings, codebook), dataset)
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

    def identify(self, examples: CohortExamples) -> pd.DataFrame:
        cohort, own, _ = examples
        return pd.DataFrame({"id": cohort.patient_ids.array[own.patients], "time": own.times})

    def unseen(self, examples: CohortExamples, rows: Ints) -> Ints:
        return rows[self.untrained.holds(*examples[:2])[rows]] if self.untrained else super().unseen(examples, rows)

    def evaluate(self, predictor: AnyPredictor, examples: CohortExamples, rows: Ints) -> Evaluation:
        assert self.baselines
        cohort, own, _ = examples.of_patients(sorted_set(examples.examples.patients[rows]), rows)
        return evaluation.evaluate(predictor, self.encoder, self.baselines, cohort, own)

    def example(self, lifts: Callable[[list[str]], Floats] = lambda codes: np.zeros(len(codes))) -> dict[str, Any]:
        """Four of the commonest codes, and the three common ones that raise some score the most, all of one system."""
        codebook, by_system = self.encoder.codebook, defaultdict(list)
        for code in sorted(self.common_codes[:EXAMPLE_CODES], key=lambda code: not codebook.is_diagnosis(code)):
            by_system[codebook.split_prefix(code)[0]].append(code)
        common = next(iter(by_system.values()), [])
        codes = list(dict.fromkeys([*(common[n] for n in best_first(lifts(common), 3)), *common]))[:7]
        visits = {"2024-01-15": codes[2::3], "2024-04-02": codes[1::3], "2024-09-20": codes[::3]}
        typical = {a.name: a.typical() for a in self.encoder.attributes.named if a.typical() is not None}
        attributes = {"attributes": typical} if typical else {}
        history = [{"time": time, "codes": own, **attributes} for time, own in visits.items() if own or not codes]
        measured = {"measurements": self.encoder.measures.example()} if len(self.encoder.measures) else {}
        return ({"history": history} if codes or typical or not measured else {}) | measured

    @cached_property
    def _topics(self) -> Topics:
        return Topics(self.encoder, self.wording)

    def topics(self, evidence: list[Node], labels: list[str]) -> Iterator[Topic]:
        return self._topics.of(evidence)

    def predicts(self) -> str:
        return in_a_sentence(self.settings, self.encoder.codebook, self.encoder.labels)

    def directory(self, among: Searched) -> Directory:
        if among == "inputs":
            return code_directory(self.meanings, self.common_codes)
        assert self.baselines
        return label_directory(self.meanings, self.baselines.counts)

    def described(self) -> dict[str, Any]:
        return {"attributes": self.encoder.attributes.described()}

    def field_schemas(self) -> dict[str, Schema | None]:
        series = {"type": "array", "items": {"$ref": "#/$defs/Result"}}
        return {
            "attributes": object_of({a.name: value_among(a.categories) for a in self.encoder.attributes.named}),
            "measurements": object_of({m.name: series | {"description": m.unit} for m in self.encoder.measures.every}),
        }

    def regroup(self, effects: pd.DataFrame) -> pd.DataFrame:
        return by_value(effects, self.encoder.attributes.numbers)

    def shared_effects(self, effects: pd.DataFrame) -> pd.DataFrame:
        return by_value(effects, self.encoder.attributes.numbers, its_mean)

    def effect_sections(self, effects: pd.DataFrame) -> list[Section]:
        return [inputs_section(effects, self.encoder)]


TASK = DiagnosisTask
