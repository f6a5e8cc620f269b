"""What training makes of each attribute: whether it is of any use, and what its absence means."""

from __future__ import annotations

import numpy as np

from heedful.features.privacy import MIN_PATIENTS
from heedful.ragged import Bools, Ints
from heedful.tasks.diagnoses.attribute_columns import AttributeColumn
from heedful.tasks.diagnoses.attributes import GAP, Attribute, gaps_of
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.examples import Examples

BY_CHANCE = 0.001


def fit_attributes(cohort: Cohort, visits: Ints, examples: Examples) -> tuple[list[Attribute], dict[str, str]]:
    """From the training visits and examples. Also why each of the others is not used."""
    firsts = examples.take(np.unique(examples.patients, return_index=True)[1])
    used, unused = [], {}
    for name, column in cohort.attributes.items():
        attribute = Attribute.fit(name, column.take(visits), cohort.patients[visits])
        if attribute.n_values > 1 and attribute.learns_missing:
            is_missing = np.isnan(attribute.values_of(column.take(firsts.latest)))
            attribute.learns_missing = bears_on_labels(is_missing, firsts)
        values = column.values[visits]
        if np.isnan(values).all() or (np.nanmin(values) == np.nanmax(values) and not attribute.learns_missing):
            unused[name] = "is constant in training"
        elif not attribute.n_values:
            unused[name] = f"has no value that {MIN_PATIENTS} or more training patients have"
        else:
            used.append(attribute)
    return used, unused


def bears_on_labels(is_missing: Bools, examples: Examples) -> bool:
    """Fisher's exact test, on one example a patient. A state learnt from chance would pass as every value's effect."""
    from scipy.stats import hypergeom  # which serving does not need, and takes half a second to import

    size = len(examples.labels)
    positives = examples.positives.matrix(size).T
    groups = np.column_stack([is_missing, np.ones(len(is_missing))])
    asked = groups.sum(0, keepdims=True) if examples.asked is None else examples.asked.matrix(size).T @ groups
    (found, n_positive), (n_missing, n_asked) = (positives @ groups).T, asked.T
    chance = hypergeom(n_asked, n_positive, n_missing)
    return bool((np.fmin(chance.cdf(found), chance.sf(found - 1)) < BY_CHANCE / size).any())


def fit_gap(cohort: Cohort, visits: Ints) -> Attribute:
    gaps = gaps_of(cohort.times, cohort.history_starts)[visits]
    return Attribute.fit(GAP, AttributeColumn(gaps, None), cohort.patients[visits])
