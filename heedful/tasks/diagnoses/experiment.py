"""Training Dipole or GRAM on one data set, split by patient."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation.metrics import Evaluation
from heedful.explain.predictor import Predictor
from heedful.features.icd import built_in_catalogue
from heedful.features.privacy import MIN_PATIENTS, count_patients, enough_patients
from heedful.features.splits import Part
from heedful.models.visits import Lineages, VisitBatch, VisitNetwork
from heedful.ragged import Ints
from heedful.ranking import best_first
from heedful.tables.dataset import Dataset
from heedful.tasks.diagnoses.attribute_choice import note_unused
from heedful.tasks.diagnoses.attribute_fitting import fit_attributes, fit_gap
from heedful.tasks.diagnoses.attributes import Attributes
from heedful.tasks.diagnoses.baselines import Baselines, base_rates
from heedful.tasks.diagnoses.batches import group_by_length, lineage_tensors, visit_batch
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.cohort import Cohort, read_cohort
from heedful.tasks.diagnoses.contest import hold_contest
from heedful.tasks.diagnoses.encoder import Encoder, storable_codes
from heedful.tasks.diagnoses.examples import Examples
from heedful.tasks.diagnoses.formats.clinical import CONCEPTS
from heedful.tasks.diagnoses.leaks import leaks_among
from heedful.tasks.diagnoses.own_ontology import read_concepts, read_own_ontology
from heedful.tasks.diagnoses.settings import OWN_COLUMNS, DiagnosisSettings
from heedful.tasks.diagnoses.splitting import split_cohort
from heedful.tasks.diagnoses.targets import cut_examples, in_a_sentence, settled
from heedful.tasks.task import Experiment, weights_of

COMMON_CODES = 100


class Step(NamedTuple):
    lineages: Lineages
    visits: VisitBatch
    truth: Tensor  # [E, labels], NaN where an outcome is not known


class DiagnosisExperiment(Experiment[VisitNetwork, Step]):
    settings: DiagnosisSettings

    def __init__(self, dataset: Dataset, settings: DiagnosisSettings, seed: int) -> None:
        self.cohort = cohort = read_cohort(dataset, settings)
        settings = settings.model_copy(update={"code_letters": cohort.code_letters or "none"})
        codebook = Codebook(cohort.systems, built_in_catalogue(), settings)
        if "ontology" in dataset.tables:
            codebook.own = read_own_ontology(dataset.tables["ontology"], codebook, cohort.codes, dataset.summary)
        if table := dataset.tables.get(CONCEPTS):
            codebook.concepts = read_concepts(table, cohort.codes)
        settings = settled(settings, codebook, cohort, dataset)
        self.examples = examples = cut_examples(cohort, dataset, codebook, settings)
        split = split_cohort(cohort, examples, settings, seed, dataset.summary)
        self.parts, self.split, self.training_rows = split.examples, split.sentence, split.training_visits
        self.predicts, self.training_visits = in_a_sentence(settings, codebook), cohort.visits.take(self.training_rows)
        self.encoder = self.fit_encoder(dataset, settings, codebook)
        self.settings = self.encoder.settings
        self.label_columns = self.encoder.labels.rows(examples.labels)
        self.lineages = self.encoder.lineages(cohort.codes)
        self.code_labels = np.array([self.encoder.recurring_label(code) for code in cohort.codes], dtype=np.int64)
        self.histories = self.encoder.histories(cohort, examples)
        if not len(self.usable(Part.VALIDATION)):
            raise UserError(
                "The validation patients share no code or attribute with the training patients. Check --column."
            )
        dataset.summary.notes += [*notes_on(self.encoder, cohort, self.training_rows), self.predicts]
        dataset.summary.count("labels", len(self.encoder.labels))
        for part, rows in self.parts.items():
            dataset.summary.count(f"{part.name.lower()} examples", len(rows))

    def fit_encoder(self, dataset: Dataset, settings: DiagnosisSettings, codebook: Codebook) -> Encoder:
        """Its settings list the attributes in use. The others leave the data too, so that its digest is found again."""
        cohort, visits, training = self.cohort, self.training_rows, self.part(Part.TRAINING)
        named, unused = fit_attributes(cohort, visits, training)
        gap = fit_gap(cohort, visits) if settings.gaps else None
        encoder = Encoder.fit(settings, codebook, cohort, visits, learnable_outcomes(training), Attributes(named, gap))
        unused |= leaks_among(encoder, cohort, self.examples)
        note_unused(unused, dataset.summary)
        named = [attribute for attribute in named if attribute.name not in unused]
        table, needed = dataset.tables["visits"], (*OWN_COLUMNS, settings.outcome_column, *(a.name for a in named))
        dataset.tables["visits"] = replace(table, frame=table.frame.filter(needed))
        kinds = tuple(f"{a.name}:{'number' if a.categories is None else 'category'}" for a in named)
        settings = settings.model_copy(update={"attributes": kinds})
        return replace(encoder, settings=settings, attributes=Attributes(named, gap))

    def part(self, part: Part) -> Examples:
        return self.examples.take(self.parts[part])

    def usable(self, part: Part) -> Ints:
        rows = self.parts[part]
        return rows[self.histories.ends[rows] > self.histories.starts[rows]]

    def new_network(self, rng: np.random.Generator) -> VisitNetwork:
        network = replace(self.encoder, settings=self.settings).network()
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
        backwards = self.settings.NETWORK.READS_BACKWARDS
        visits = visit_batch(self.histories.take(examples), self.code_labels, self.encoder.attributes, backwards)
        codes, rows = np.unique(visits.codes.numpy(), return_inverse=True)
        truth = torch.from_numpy(self.examples.take(examples).truth_in(self.label_columns, len(self.encoder.labels)))
        return Step(lineage_tensors(self.lineages.take(codes)), visits._replace(codes=torch.from_numpy(rows)), truth)

    def loss(self, network: VisitNetwork, batch: Step) -> Tensor:
        log_odds, truth = network(batch.lineages, batch.visits).log_odds, batch.truth
        truth, known = (truth, None) if self.examples.asked is None else (truth.nan_to_num(), ~truth.isnan())
        return F.binary_cross_entropy_with_logits(log_odds, truth, known, reduction="none").sum(-1)

    @cached_property
    def baselines(self) -> Baselines:
        return Baselines.fit(
            self.encoder, self.cohort, self.part(Part.TRAINING), self.part(Part.VALIDATION), self.training_rows
        )

    def contents(self, network: VisitNetwork) -> Contents:
        contents = Contents(weights_of(network))
        cohort, counts = self.cohort, self.cohort.patients_with_codes(self.training_rows)
        common = [cohort.codes[row] for row in best_first(counts, COMMON_CODES) if counts[row] >= MIN_PATIENTS]
        contents.facts["common_codes"] = common
        contents.facts["unusable_codes"] = self.encoder.unusable_codes(cohort, self.training_rows)
        self.encoder.save(contents)
        self.baselines.save(contents)
        return contents

    def contest(self, predictor: Predictor, contents: Contents) -> Evaluation:
        encoder = Encoder.load(contents, self.settings)
        return hold_contest(predictor, encoder, Baselines.load(contents), self.cohort, self.part(Part.TEST))


def contest_on_new_data(
    contents: Contents, settings: DiagnosisSettings, dataset: Dataset, predictor: Predictor
) -> Evaluation:
    encoder = Encoder.load(contents, settings)
    cohort = read_cohort(dataset, settings, encoder.codebook)
    examples = cut_examples(cohort, dataset, encoder.codebook, settings)
    if not len(examples):
        raise UserError("There is nothing to measure: no patient has a labelled visit that follows another.")
    if not any(label in encoder.labels for label in examples.labels):
        raise UserError(f"The data has none of this model's labels, such as {', '.join(encoder.labels.ids[:3])}.")
    dataset.summary.count("examples", len(examples))
    dataset.summary.notes.append("A bundle holds no patient ids, so any training patients here flatter these figures.")
    return hold_contest(predictor, encoder, Baselines.load(contents), cohort, examples)


def notes_on(encoder: Encoder, cohort: Cohort, training: Ints) -> Iterator[str]:
    codebook, codes = encoder.codebook, cohort.codes
    if len(codes) and not codebook.own:
        placed = sum(code in codebook.catalogue or len(codebook.lineage(code)) > 1 for code in codes)
        yield f"The ontology places {placed:,} of {len(codes):,} codes."
    if rare := np.count_nonzero(cohort.patients_with_codes(training)) - len(storable_codes(codebook, cohort, training)):
        yield f"{rare:,} codes are not used: no ontology lists them, and under {MIN_PATIENTS} patients have each."
    named = encoder.attributes.named
    lists = {
        "Attributes that hold numbers": [a.name for a in named if a.categories is None],
        "Attributes that hold categories": [f"{a.name} ({a.n_values})" for a in named if a.categories is not None],
        "Missing in training": [f"{a.name} ({a.missing_share:.1%})" for a in named if a.missing_share >= 0.001],
        "Where these are missing, that says something of its own": [a.name for a in named if a.learns_missing],
    }
    yield from (f"{title}: {', '.join(entries)}." for title, entries in lists.items() if entries)
    if encoder.attributes.gap:
        yield "The gap since the previous visit is an input."


def learnable_outcomes(training: Examples) -> list[str]:
    if training.asked is None:
        return []
    patients = count_patients(training.asked.values, training.patients[training.asked.owners], len(training.labels))
    if rare := np.sum(patients < enough_patients(len(np.unique(training.patients)))):
        raise UserError(
            f"{rare:,} of the {len(patients):,} outcomes are known for fewer than {MIN_PATIENTS} training patients, so "
            "they cannot be learnt. `outcome` holds a name such as `died`: check --column, or remove those rows."
        )
    asked, positive = (
        np.bincount(r.values, minlength=len(training.labels)) for r in (training.asked, training.positives)
    )
    for name, n_asked, n_positive in zip(training.labels, asked, positive, strict=True):
        if n_positive in (0, n_asked):
            raise UserError(
                f"The outcome '{name}' is never {int(n_positive == 0)} in the training part, so it cannot be learnt. "
                "The data needs examples with both values."
            )
    return training.labels.ids
