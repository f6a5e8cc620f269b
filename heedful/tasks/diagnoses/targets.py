"""What a model is to predict: settling the settings that depend on the data, and cutting the examples."""

import numpy as np

from heedful.errors import UserError
from heedful.features.icd import category_of
from heedful.features.vocabulary import Vocabulary
from heedful.tables.dataset import Dataset
from heedful.tasks.diagnoses import outcomes
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.examples import Examples, horizon_examples, moments_of, next_visit_examples
from heedful.tasks.diagnoses.follow_up import FollowUp
from heedful.tasks.diagnoses.settings import DiagnosisSettings

COMMONLY_UNGROUPED = 0.1
DEFAULT_DAYS = {"readmission": 30, "onset": 365}


def resolved_settings(
    settings: DiagnosisSettings, codebook: Codebook, cohort: Cohort, dataset: Dataset
) -> DiagnosisSettings:
    """With what this data decides written in, so that the model reads any other data in the same way."""
    labels = settings.labels or ("ccs" if codebook.has_icd else "code")
    notes = dataset.summary.notes
    if not len(cohort.codes) and not (settings.labels in ("outcomes", "readmission") and cohort.attributes):
        raise UserError(
            "The visits have no codes, so there is no diagnosis to predict. Name their column with --column code=NAME, "
            "or predict an outcome from attributes, as with --set outcome=COLUMN."
        )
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
    if labels in ("ccs", "category"):
        is_unlabelled = np.array([codebook.is_diagnosis(code) and not category_of(code) for code in cohort.codes])
        if number := is_unlabelled[cohort.visits.values].sum():
            notes.append(f"{number:,} codes are not ICD codes, so with labels={labels} they are never predicted.")
    changes = {
        "labels": labels,
        "gaps": settings.gaps and cohort.times_are_dates,
        "horizon_days": settings.horizon_days or DEFAULT_DAYS.get(labels),
    }
    return settings.model_copy(update=changes)


def cut_examples(cohort: Cohort, dataset: Dataset, codebook: Codebook, settings: DiagnosisSettings) -> Examples:
    assert settings.labels is not None
    days = settings.horizon_days
    if days:
        cohort.require_dates(f"labels={settings.labels}" if settings.labels in DEFAULT_DAYS else "horizon_days")
    if settings.outcome_column:
        return outcomes.column_examples(cohort, settings.outcome_column)
    if settings.labels == "outcomes":
        return outcomes.outcome_examples(cohort, dataset, settings)
    if days and settings.labels == "readmission":
        return outcomes.readmission_examples(cohort, dataset, settings, days)
    if days and settings.labels == "onset":
        return outcomes.onset_examples(cohort, dataset, codebook, settings, days)
    code_labels = [codebook.label(code, settings.labels) for code in cohort.codes]
    if not (labels := Vocabulary.of(filter(None, code_labels))):
        raise UserError("Every code is a procedure or a drug, so there is no diagnosis to predict. Check `system`.")
    answers = cohort.visit_labels(labels.rows(code_labels))
    if not days:
        return next_visit_examples(cohort, labels, answers)
    patients, times = moments_of(cohort)
    known = FollowUp.read(dataset, cohort, settings).known(patients, times, days)
    return horizon_examples(cohort, labels, answers, patients[known], times[known], days)


def in_a_sentence(settings: DiagnosisSettings, codebook: Codebook) -> str:
    days = settings.horizon_days
    if settings.labels == "readmission":
        return f"It predicts a readmission, for any cause, within {days} days of a discharge."
    if settings.labels == "onset":
        group = " or ".join(codebook.name(node) or node for node in settings.onset)
        return f"It predicts a first diagnosis of {group} within {days} days, for patients who have had none."
    if settings.labels == "outcomes":
        return "It predicts outcomes from the visits up to their time."
    return f"It predicts the diagnoses of the next {f'{days} days' if days else 'visit'}."
