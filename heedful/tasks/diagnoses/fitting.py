"""What training learns of the codes, labels and attributes before any network, and what it says of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from heedful.errors import UserError
from heedful.features.icd import built_in_catalogue
from heedful.features.privacy import MIN_PATIENTS, enough_patients
from heedful.features.splits import Part
from heedful.ragged import Ints
from heedful.tables.dataset import Dataset
from heedful.tables.summary import Summary
from heedful.tasks.diagnoses.attribute_choice import note_unused
from heedful.tasks.diagnoses.attribute_fitting import fit_attributes, fit_gap
from heedful.tasks.diagnoses.attributes import Attributes
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.columns import CONCEPTS
from heedful.tasks.diagnoses.encoder import Encoder
from heedful.tasks.diagnoses.examples import CohortExamples, Examples
from heedful.tasks.diagnoses.leaks import leaking_measurements, leaks_among
from heedful.tasks.diagnoses.measurements.fitting import fit_measures, listed
from heedful.tasks.diagnoses.measurements.measures import Measures
from heedful.tasks.diagnoses.own_ontology import read_concepts, read_own_ontology
from heedful.tasks.diagnoses.settings import OWN_COLUMNS, DiagnosisSettings
from heedful.tasks.diagnoses.subgroups import subgroup_attributes
from heedful.tasks.task import Split

SAMPLED_ROWS = 5_000_000


def read_codebook(dataset: Dataset, cohort: Cohort, settings: DiagnosisSettings) -> Codebook:
    codebook = Codebook(cohort.systems, built_in_catalogue(), settings)
    if "ontology" in dataset.tables:
        codebook.own = read_own_ontology(dataset.tables["ontology"], codebook, cohort.codes, dataset.summary)
    if table := dataset.tables.get(CONCEPTS):
        codebook.concepts = read_concepts(table, cohort.codes)
    return codebook


def fit_encoder(
    dataset: Dataset, settings: DiagnosisSettings, codebook: Codebook, split: Split[CohortExamples], codes: Ints
) -> Encoder:
    """Its settings list the attributes in use. The others leave the data too, so that its digest is found again.

    Codes and labels come from all the training patients. Ranges, units and leaks come from a sample of a large cohort.
    """
    data, cohort = split.examples, split.examples.cohort
    n_rows = max(len(cohort.visits), len(cohort.measurements))
    sample, parts = data.sample(SAMPLED_ROWS / max(1, n_rows), split.parts)
    visits, training = sample.training_visits, sample.examples.take(parts[Part.TRAINING])
    named, unused = fit_attributes(sample.cohort, visits, training)
    gap = fit_gap(sample.cohort, visits) if settings.gaps and len(visits) else None
    measures = fit_measures(sample.cohort.measurements, training.patients, training.known_by, settings, dataset.summary)
    outcomes = learnable_outcomes(data.examples, split.parts[Part.TRAINING])
    attributes = Attributes(named, gap)
    encoder = Encoder.fit(settings, codebook, cohort, data.training_visits, codes, outcomes, attributes, measures)
    unused |= leaks_among(encoder, sample.cohort, sample.examples)
    note_unused(unused, dataset.summary)
    encoder = with_sound_measures(encoder, data, sample, dataset.summary)
    named = [attribute for attribute in named if attribute.name not in unused]
    if table := dataset.grouped.get("visits"):
        needed = (*OWN_COLUMNS, settings.outcome_column, settings.split_column, *(a.name for a in named))
        dataset.grouped["visits"] = table.with_columns(needed)
    kinds = tuple(f"{a.name}:{'number' if a.categories is None else 'category'}" for a in named)
    settings = settings.model_copy(update={"attributes": kinds})
    subgroup_attributes(settings)
    return replace(encoder, settings=settings, attributes=Attributes(named, gap))


def with_sound_measures(encoder: Encoder, data: CohortExamples, sample: CohortExamples, summary: Summary) -> Encoder:
    (faults, n_unseen), measures = encoder.series(*data[:2]).left_out(), encoder.measures
    for reason, count in faults.items():
        summary.leave_out(f"measured values, each {reason}", count)
    if n_unseen:
        summary.notes.append(
            f"{n_unseen:,} measured values came after their patient's last prediction, or too long before."
        )
    leaks = leaking_measurements(encoder.series(*sample[:2]), sample.examples, encoder.settings.trusted)
    note_unused(leaks, summary)
    sound = [measure for measure in measures.every if measure.name not in leaks]
    if not (sound or len(data.cohort.times)):
        raise UserError("\n".join(["None of the measurements can be used, and there are no visits.", *summary.lines()]))
    if sound:
        summary.notes.append(f"Measurements: {listed([f'{m.name} ({m.unit})' if m.unit else m.name for m in sound])}.")
    return replace(encoder, measures=Measures(sound, measures.are_dates))


def notes_on(encoder: Encoder, cohort: Cohort, n_rare: int) -> Iterator[str]:
    codebook, codes = encoder.codebook, cohort.codes
    if len(codes) and not codebook.own:
        placed = sum(code in codebook.catalogue or len(codebook.lineage(code)) > 1 for code in codes)
        yield f"The ontology places {placed:,} of {len(codes):,} codes."
    if n_rare:
        yield f"{n_rare:,} codes are not used: no ontology lists them, and under {MIN_PATIENTS} patients have each."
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


def learnable_outcomes(examples: Examples, rows: Ints) -> list[str]:
    if examples.asked is None:
        return []
    training = examples.take(rows)
    assert training.asked is not None
    patients = training.patients_with(training.asked)
    if rare := np.sum(patients < enough_patients(training.n_patients)):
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
