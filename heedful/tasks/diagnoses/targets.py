"""What a model is to predict: settling the settings that depend on the data, and cutting the examples."""

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.icd import category_of
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Ragged
from heedful.tables.dataset import Dataset
from heedful.tables.mapped import blocks, stacked
from heedful.tasks.diagnoses import outcomes
from heedful.tasks.diagnoses.codebook import Codebook, LabelKind
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.examples import Examples, horizon_examples, moments_of, next_visit_examples
from heedful.tasks.diagnoses.follow_up import FollowUp
from heedful.tasks.diagnoses.settings import DEFAULT_DAYS, DiagnosisSettings
from heedful.tasks.diagnoses.stays import during_stays, read_episodes

COMMONLY_UNGROUPED = 0.1
COMPARISONS = {"<": "under {}", "<=": "{} or less", ">": "over {}", ">=": "{} or more"}


def resolved_settings(
    settings: DiagnosisSettings, codebook: Codebook, cohort: Cohort, dataset: Dataset
) -> DiagnosisSettings:
    """With what this data decides written in, so that the model reads any other data in the same way."""
    labels = settings.labels or ("ccs" if codebook.has_icd else "code")
    notes = dataset.summary.notes
    if not len(cohort.times) and (not settings.predicts_outcomes or settings.labels == "onset"):
        raise UserError(
            "There are no visits, so there is no diagnosis to predict. From measurements alone, predict an outcome, "
            "as with --set labels=outcomes."
        )
    if (
        len(cohort.times)
        and not len(cohort.codes)
        and not (
            settings.predicts_outcomes
            and settings.labels != "onset"
            and (cohort.attributes or len(cohort.measurements))
        )
    ):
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
        if (share := ungrouped @ cohort.code_counts / cohort.code_counts.sum()) > COMMONLY_UNGROUPED:
            notes.append(
                f"{share:.0%} of the codes are too short to fall in one CCS group, so their category is their label. "
                "Consider --set labels=category."
            )
    if labels in ("ccs", "category"):
        is_unlabelled = np.array([codebook.is_diagnosis(code) and not category_of(code) for code in cohort.codes])
        if number := is_unlabelled @ cohort.code_counts:
            notes.append(f"{number:,} codes are not ICD codes, so with labels={labels} they are never predicted.")
    changes = {
        "labels": labels,
        "gaps": settings.gaps and cohort.times_are_dates and bool(len(cohort.times)),
        "other_units": settings.other_units or ("ignore" if dataset.format else "refuse"),
        "visits": bool(len(cohort.times)),
        "measurements": settings.measurements if len(cohort.measurements) else (),
        "classes": tuple((cohort.outcomes and cohort.outcomes.categories) or ()),
        "horizon_days": settings.horizon_days or DEFAULT_DAYS.get(labels),
    }
    return settings.model_copy(update=changes)


def cut_examples(cohort: Cohort, dataset: Dataset, codebook: Codebook, settings: DiagnosisSettings) -> Examples:
    """Everyone who is in hospital at `predict_at` is an example. Any other needs something to be predicted from."""
    if settings.horizons:
        cohort.require_dates(f"labels={settings.labels}" if settings.labels in DEFAULT_DAYS else "horizon_days")
    delay, summary = settings.after_admission, dataset.summary
    can_do_without = settings.labels == "mortality" and delay is None and "stays" not in dataset.tables
    episodes = read_episodes(cohort, dataset, settings) if settings.needs_stays and not can_do_without else None
    examples = with_answers(cohort, dataset, codebook, settings, episodes)
    if delay is not None:
        return during_stays(cohort, examples, episodes, delay, summary)
    first_values = cohort.measurements.first_times(len(cohort.patient_ids))
    has_input = stacked(
        (examples.ends[own] > examples.starts[own]) | (first_values[examples.patients[own]] <= examples.known_by[own])
        for own in blocks(len(examples))
    )
    if settings.predicts_outcomes:
        what = (
            "stays from before the patient's first code"
            if settings.needs_stays
            else "outcomes from before the patient's first visit"
        )
        summary.leave_out(what + " or measurement" * bool(len(cohort.measurements)), np.sum(~has_input))
    return examples.take(has_input.nonzero()[0])


def with_answers(
    cohort: Cohort, dataset: Dataset, codebook: Codebook, settings: DiagnosisSettings, episodes: pd.DataFrame | None
) -> Examples:
    assert settings.labels is not None
    if settings.outcome_rule:
        return stacked(outcomes.column_examples(cohort, settings.outcome_rule.label, own) for own in cohort.blocks())
    if settings.labels == "outcomes":
        return outcomes.outcome_examples(cohort, dataset, settings)
    if not settings.horizons:
        if settings.predicts_outcomes:
            return outcomes.stay_examples(cohort, episodes, settings, dataset.summary)
        return next_visit_examples(cohort, *labels_of_visits(cohort, codebook, settings.labels))
    follow_up = FollowUp.read(dataset, cohort, settings)
    if settings.labels == "readmission":
        return outcomes.readmission_examples(cohort, episodes, follow_up, settings.horizons)
    if settings.labels == "onset":
        return outcomes.onset_examples(cohort, codebook, follow_up, settings)
    if settings.labels == "mortality":
        return outcomes.death_examples(cohort, episodes, follow_up, settings)
    (patients, times), (days,) = moments_of(cohort), settings.horizons
    labels, answers = labels_of_visits(cohort, codebook, settings.labels)

    def of_some(own: slice) -> Examples:
        known = follow_up.known(patients[own], times[own], days)
        return horizon_examples(cohort, labels, answers, patients[own][known], times[own][known], days)

    return stacked(map(of_some, blocks(len(patients))))


def labels_of_visits(cohort: Cohort, codebook: Codebook, kind: LabelKind) -> tuple[Vocabulary, Ragged]:
    code_labels = [codebook.label(code, kind) for code in cohort.codes]
    if not (labels := Vocabulary.of(filter(None, code_labels))):
        if kind == "drugs":
            raise UserError("labels=drugs needs codes whose `system` is drug, rxnorm, ndc or atc, and there are none.")
        raise UserError("Every code is a procedure or a drug, so there is no diagnosis to predict. Check `system`.")
    return labels, cohort.visit_labels(labels.rows(code_labels))


def outcome_in_words(settings: DiagnosisSettings, labels: Vocabulary) -> str:
    if not (rule := settings.outcome_rule):
        names = ", ".join(f"'{label}'" for label in labels.ids[:3])
        return f"the outcome{'s' * (len(labels) > 1)} {names}{' and others' * (len(labels) > 3)} of the outcomes table"
    column = f"a visit's column '{rule.column}'"
    if rule.compares:
        return f"whether {column} is {COMPARISONS[rule.operator].format(rule.operand)}"
    if rule.operator:
        return f"whether {column} is '{rule.operand}'"
    return f"the value of {column}" if settings.classes else f"whether {column} is yes"


def in_a_sentence(settings: DiagnosisSettings, codebook: Codebook, labels: Vocabulary) -> str:
    *shorter, longest = map(str, settings.horizons or (0,))
    days, delay = f"{', '.join(shorter)}{' and ' * bool(shorter)}{longest} days", settings.after_admission
    group = " or ".join(codebook.name(node) or node for node in settings.onset)
    visit = f"next {days}" if settings.horizons else "next visit" if delay is None else "stay"
    what = {
        "readmission": f"a readmission, for any cause, within {days} of a discharge",
        "onset": f"a first diagnosis of {group} within {days}, for patients who have had none",
        "mortality": f"death within {days}" if settings.horizons else "death in hospital",
        "long_stay": f"a stay of more than {settings.long_stay_days} nights",
        "outcomes": outcome_in_words(settings, labels)
        + ", from the visits up to then" * (delay is None and settings.visits),
        "drugs": f"the drugs of the {visit}",
    }.get(str(settings.labels), f"the diagnoses of the {visit}")
    when = "" if delay is None else f", from what is known {delay / 3_600:g} hours after admission"
    return f"It predicts {what}{when}."
