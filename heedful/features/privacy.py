"""How many people must stand behind anything that is stored or shown of them."""

import numpy as np

from heedful.ragged import Ints, Ragged
from heedful.tables.distinct import Distinct, Parts

MIN_PATIENTS = 5


def enough_patients(n_patients: int) -> int:
    """For a name that the data chose, such as a code of the user's own. A toy data set must keep some to train on."""
    return min(MIN_PATIENTS, n_patients // 2)


def count_patients(values: Ints, patients: Ints, n_values: int) -> Ints:
    """How many different patients have each value."""
    return Ragged.from_pairs(values, patients, n_values).lengths


def patients_in_parts(distinct: Distinct, parts: Parts, values: Ints, n_values: int) -> Ints:
    """The same for a table in parts. `values` has that of each distinct row, or -1."""
    counts = np.zeros(n_values, dtype=np.int64)
    for part in parts():
        is_known = (own := values[distinct.rows(part)]) >= 0
        counts += count_patients(own[is_known], part.distinct("patient_id")[0][is_known], n_values)
    return counts
