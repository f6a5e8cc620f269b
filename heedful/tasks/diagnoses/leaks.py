"""Finding an attribute or a measurement that gives the answer away."""

from functools import partial

import numpy as np

from heedful.errors import UserError
from heedful.evaluation import metrics
from heedful.features.privacy import MIN_PATIENTS
from heedful.ragged import Floats, Ints
from heedful.tables.columns import column_key
from heedful.tasks.diagnoses.attribute_columns import AttributeColumn
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.encoder import Encoder
from heedful.tasks.diagnoses.examples import Examples
from heedful.tasks.diagnoses.measurements.measures import groups_of
from heedful.tasks.diagnoses.measurements.results import key_of
from heedful.tasks.diagnoses.measurements.summaries import ExampleSeries

# Nothing that is known beforehand separates a clinical outcome this well.
PERFECT = 0.995
MIN_CASES, SHUFFLES = 15, 200
NEIGHBOURS = 5
NEARLY_ALWAYS, NOT_ALWAYS = 0.95, 0.8


def leaks_among(encoder: Encoder, cohort: Cohort, examples: Examples) -> dict[str, str]:
    """The attributes that give the answer away, and how. One that the user asked for by name is refused."""
    trusted, values = set(map(column_key, encoder.settings.trusted)), encoder.values_of(cohort)
    leaks = {}
    for place, attribute in enumerate(encoder.attributes.named):
        if column_key(attribute.name) in trusted:
            continue
        latest = AttributeColumn(values[:, place], attribute.categories).take(examples.latest)
        cause = (
            outcome_in(attribute.name, latest, examples)
            if examples.asked is not None
            else diagnosis_in(latest, encoder, cohort, examples)
        )
        if cause and attribute.name in encoder.settings.attribute_kinds:
            raise UserError(
                f"The attribute '{attribute.name}' gives the answer away: {cause}. Leave it out of `attributes`. "
                f"If it is really known beforehand, give --set trusted={attribute.name}."
            )
        if cause:
            leaks[attribute.name] = f"gives the answer away ({cause})"
    return leaks


def leaking_measurements(series: ExampleSeries, examples: Examples, trusted: tuple[str, ...]) -> dict[str, str]:
    """Those whose latest value, or whose being there at all, gives an outcome away."""
    leaks: dict[str, str] = {}
    if examples.asked is None:
        return leaks
    owners, slots, latest = (
        np.concatenate(column) for column in zip(*map(partial(latest_of, series), series.in_blocks()), strict=True)
    )
    for slot, rows in groups_of(slots):
        measure, values = series.measures.every[slot], np.full(len(examples), np.nan)
        values[owners[rows]] = latest[rows]
        if key_of(measure.name) not in map(key_of, trusted) and (
            cause := outcome_in(measure.name, AttributeColumn(values, None), examples)
        ):
            leaks[measure.name] = f"gives the answer away ({cause})"
    return leaks


def latest_of(series: ExampleSeries, examples: Ints) -> tuple[Ints, Ints, Floats]:
    """Each series' example and slot, and the rank of its latest value or, above those, its category."""
    own = series.of(examples)
    latest = own.values.take(own.positions.values[own.positions.offsets[1:] - 1])
    return examples[own.examples], own.slots, np.where(latest.categories >= 0, 2 + latest.categories, latest.ranks)


def outcome_in(name: str, column: AttributeColumn, examples: Examples) -> str | None:
    for outcome, truth in zip(examples.labels, examples.truth(examples.labels).T, strict=True):
        if column_key(outcome) == column_key(name):
            return "it has the outcome's name"
        known = np.flatnonzero(~np.isnan(truth))
        if separates(column.take(known), truth[known]):
            return f"by itself it tells who has '{outcome}', almost without error"
    return None


def separates(column: AttributeColumn, truth: Floats) -> bool:
    """With few cases chance could do it too, so it must also fail on each of many shuffles of the outcome."""
    n_cases = min(np.sum(truth == 1), np.sum(truth == 0))
    if not n_cases or separation(column, truth) < PERFECT:
        return False
    rng = np.random.default_rng(0)
    return n_cases >= MIN_CASES or all(separation(column, rng.permutation(truth)) < PERFECT for _ in range(SHUFFLES))


def separation(column: AttributeColumn, truth: Floats) -> float:
    """The best AUROC of the attribute alone: as a category, as a number either way up, or by ranges of that number."""
    if column.categories is None:
        ends = [np.nan_to_num(column.values, nan=end) for end in (-1e300, 1e300)]
        scores = [*ends, *map(np.negative, ends), rate_nearby(ends[0], truth)]
    else:
        levels = np.nan_to_num(column.values, nan=-1).astype(np.int64) + 1
        scores = [np.bincount(levels, truth)[levels] / np.bincount(levels)[levels]]
    return max(metrics.auroc(score, truth).under(np.ones((1, len(truth))))[0] for score in scores)


def rate_nearby(values: Floats, truth: Floats) -> Floats:
    """The outcome's rate among the other examples that have the same value, or one of the nearest."""
    order = np.argsort(values, kind="stable")
    places, totals = np.argsort(order), np.cumsum([0, *truth[order]])
    first = np.minimum(np.searchsorted(values[order], values), places - NEIGHBOURS).clip(0)
    end = np.maximum(np.searchsorted(values[order], values, "right"), places + NEIGHBOURS + 1).clip(0, len(values))
    return (totals[end] - totals[first] - truth) / (end - first - 1)


def diagnosis_in(column: AttributeColumn, encoder: Encoder, cohort: Cohort, training: Examples) -> str | None:
    """Whether its values are codes, and those of the answer rather than of their own visit."""
    readings = [[*encoder.codebook.readings(text, None).values(), text.upper()] for text in column.categories or []]
    candidates = [training.labels.known_rows([*map(encoder.label_of, codes), *codes]) for codes in readings]
    labels = np.array([*(rows[0] if rows else -1 for rows in candidates), -1])
    named = labels[np.nan_to_num(column.values, nan=-1).astype(np.int64)] if readings else np.full(len(training), -1)
    if len(rows := np.flatnonzero(named >= 0)) < max(MIN_PATIENTS, len(training) / 2):
        return None
    own = cohort.visit_labels(training.labels.rows(map(encoder.label_of, cohort.codes))).take_known(training.latest)
    in_answer, in_own = (
        (held.matrix(len(training.labels))[rows, named[rows]] > 0).mean() for held in (training.positives, own)
    )
    return (
        "it holds a diagnosis of the visit to be predicted"
        if in_answer > NEARLY_ALWAYS and in_own < NOT_ALWAYS
        else None
    )
