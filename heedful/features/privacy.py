"""How many people must stand behind anything that is stored or shown of them."""

from heedful.ragged import Ints, Ragged

MIN_PATIENTS = 5


def enough_patients(n_patients: int) -> int:
    """For a name that the data chose, such as a code of the user's own. A toy data set must keep some to train on."""
    return min(MIN_PATIENTS, n_patients // 2)


def count_patients(values: Ints, patients: Ints, n_values: int) -> Ints:
    """How many different patients have each value."""
    return Ragged.from_pairs(values, patients, n_values).lengths
