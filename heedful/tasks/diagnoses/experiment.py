"""Training Dipole or GRAM on one data set, split by patient."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.explain.predictor import Predictor, best_first
from heedful.features.dataset import Dataset
from heedful.features.icd import built_in_catalogue
from heedful.features.ragged import Ints
from heedful.features.splits import Part, split_people
from heedful.models.visits import Lineages, VisitBatch, VisitNetwork
from heedful.tasks.diagnoses.baselines import Baselines, base_rates
from heedful.tasks.diagnoses.batches import group_by_length, lineage_tensors, visit_batch
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.cohort import Cohort, Examples, cut_examples, read_cohort
from heedful.tasks.diagnoses.contest import hold_contest
from heedful.tasks.diagnoses.encoder import Encoder
from heedful.tasks.diagnoses.own_ontology import read_own_ontology
from heedful.tasks.diagnoses.settings import DiagnosisSettings
from heedful.tasks.metrics import Contest
from heedful.tasks.task import Experiment, weights_of

MIN_PATIENTS = 5
COMMON_CODES = 100
COMMONLY_UNGROUPED = 0.1


class Step(NamedTuple):
    lineages: Lineages
    visits: VisitBatch
    truth: Tensor  # [E, labels], NaN where an outcome is not known


class DiagnosisExperiment(Experiment[VisitNetwork, Step]):
    settings: DiagnosisSettings
    split = "By patient: nobody is in two parts."

    def __init__(self, dataset: Dataset, settings: DiagnosisSettings, seed: int) -> None:
        self.cohort = cohort = read_cohort(dataset, settings)
        codebook = Codebook(cohort.systems, built_in_catalogue())
        if "ontology" in dataset.tables:
            codebook.own = read_own_ontology(dataset.tables["ontology"], codebook, cohort.codes, dataset.summary)
        self.settings = settings = with_labels_settled(settings, codebook, cohort, dataset)
        self.examples = examples = cut_examples(cohort, dataset, codebook, settings)
        patient_parts = split_patients(cohort, examples, settings, seed)
        self.parts = {part: np.flatnonzero(patient_parts[examples.patients] == part) for part in Part}
        self.training_visits = cohort.visits.take(np.flatnonzero(patient_parts[cohort.patients] == Part.TRAINING))
        outcomes = learnable_outcomes(self.part(Part.TRAINING))
        self.encoder = Encoder.fit(settings, codebook, cohort.codes, self.training_visits, outcomes)
        self.lineages = self.encoder.lineages(cohort.codes)
        self.code_labels = np.array([self.encoder.recurring_label(code) for code in cohort.codes])
        self.histories = self.encoder.histories(cohort, examples)
        if not len(self.usable(Part.VALIDATION)):
            raise UserError(
                "The validation patients share no code with the training patients. Is `code` the right column?"
            )
        dataset.summary.count("labels", len(self.encoder.labels))
        for part, rows in self.parts.items():
            dataset.summary.count(f"{part.name.lower()} examples", len(rows))

    def part(self, part: Part) -> Examples:
        return self.examples.take(self.parts[part])

    def usable(self, part: Part) -> Ints:
        rows = self.parts[part]
        return rows[self.histories.ends[rows] > self.histories.starts[rows]]

    def new_network(self, rng: np.random.Generator) -> VisitNetwork:
        network = self.settings.network(len(self.encoder.nodes), len(self.encoder.labels))
        network.base_log_odds = torch.logit(
            torch.tensor(base_rates(self.part(Part.TRAINING), self.encoder.labels))
        ).float()
        codes = self.training_visits.matrix(len(self.cohort.codes))
        self.settings.initialise(network, codes @ self.lineages.matrix(len(self.encoder.nodes)), rng)
        return network

    def plan(self, part: Part, rng: np.random.Generator) -> list[Ints]:
        rows = self.usable(part)
        steps = group_by_length(self.histories.starts[rows], self.histories.ends[rows], self.step_size(len(rows)), rng)
        return [rows[step] for step in steps]

    def batch(self, examples: Ints, rng: np.random.Generator) -> Step:
        histories = self.histories
        visits = visit_batch(histories.visits, histories.starts[examples], histories.ends[examples], self.code_labels)
        codes, rows = visits.codes.unique(return_inverse=True)
        truth = torch.from_numpy(self.examples.take(examples).truth(self.encoder.labels))
        return Step(lineage_tensors(self.lineages.take(codes.numpy())), visits._replace(codes=rows), truth)

    def loss(self, network: VisitNetwork, batch: Step) -> Tensor:
        log_odds = network(batch.lineages, batch.visits).log_odds
        losses = F.binary_cross_entropy_with_logits(log_odds, batch.truth.nan_to_num(), reduction="none")
        return (losses * ~batch.truth.isnan()).sum(-1)

    @cached_property
    def baselines(self) -> Baselines:
        return Baselines.fit(self.encoder, self.cohort, self.part(Part.TRAINING), self.part(Part.VALIDATION))

    def contents(self, network: VisitNetwork) -> Contents:
        contents = Contents(weights_of(network))
        counts = np.bincount(self.training_visits.values)
        commonest = best_first(counts, COMMON_CODES)
        contents.facts["common_codes"] = [self.cohort.codes[row] for row in commonest if counts[row]]
        self.encoder.save(contents)
        self.baselines.save(contents)
        return contents

    def contest(self, predictor: Predictor) -> Contest:
        return hold_contest(predictor, self.encoder, self.baselines, self.cohort, self.part(Part.TEST))


def contest_on_new_data(
    contents: Contents, settings: DiagnosisSettings, dataset: Dataset, predictor: Predictor
) -> Contest:
    encoder, cohort = Encoder.load(contents, settings), read_cohort(dataset, settings)
    examples = cut_examples(cohort, dataset, encoder.codebook, settings)
    if not len(examples):
        raise UserError("There is nothing to measure: no patient has a labelled visit that follows another.")
    if not any(label in encoder.labels for label in examples.labels):
        raise UserError(f"The data has none of this model's labels, such as {', '.join(encoder.labels.ids[:3])}.")
    dataset.summary.count("examples", len(examples))
    dataset.summary.notes.append("A bundle holds no patient ids, so any training patients here flatter these figures.")
    return hold_contest(predictor, encoder, Baselines.load(contents), cohort, examples)


def with_labels_settled(
    settings: DiagnosisSettings, codebook: Codebook, cohort: Cohort, dataset: Dataset
) -> DiagnosisSettings:
    labels = settings.labels or ("ccs" if codebook.has_icd else "code")
    notes = dataset.summary.notes
    if labels in ("ccs", "category") and not codebook.has_icd:
        raise UserError(f"labels={labels} needs ICD codes, and these are not. Use --set labels=code.")
    if settings.labels is None and "outcomes" in dataset.tables:
        notes.append("The outcomes table is not used. To predict its outcomes, give --set labels=outcomes.")
    if labels == "ccs":
        catalogue = codebook.catalogue
        ungrouped = np.array([code in catalogue and not catalogue.group(code) for code in cohort.codes])
        if (share := ungrouped[cohort.visits.values].mean()) > COMMONLY_UNGROUPED:
            notes.append(
                f"{share:.0%} of the codes are too short to fall in one CCS group, so their category is their label. "
                "Consider --set labels=category."
            )
    output = "sigmoid" if labels == "outcomes" else settings.output
    return settings.model_copy(update={"labels": labels, "output": output})


def split_patients(cohort: Cohort, examples: Examples, settings: DiagnosisSettings, seed: int) -> Ints:
    has_examples = np.bincount(examples.patients, minlength=len(cohort.patient_ids)) > 0
    ids = pd.Series(cohort.patient_ids.ids)
    parts = split_people(ids, has_examples, seed, settings.validation_share, settings.test_share)
    if has_examples.sum() < MIN_PATIENTS or not (has_examples & (parts == Part.TRAINING)).any():
        needed = "an outcome" if settings.labels == "outcomes" else "visits at two different times"
        raise UserError(
            f"Only {has_examples.sum()} of {len(ids):,} patients have {needed}, too few for a training, a validation "
            f"and a test part. At least {MIN_PATIENTS} are needed. Are `patient_id` and `time` the right columns?"
        )
    return parts


def learnable_outcomes(training: Examples) -> list[str]:
    if training.asked is None:
        return []
    asked, positive = (
        np.bincount(r.values, minlength=len(training.labels)) for r in (training.asked, training.positives)
    )
    for name, n_asked, n_positive in zip(training.labels, asked, positive, strict=True):
        if n_positive in (0, n_asked):
            raise UserError(
                f"The outcome '{name}' is never {int(n_positive == 0)} in the training part, so it cannot be learnt. "
                "The outcomes table needs rows with both values."
            )
    return training.labels.ids
