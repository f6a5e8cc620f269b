"""How many people must stand behind anything that is stored or shown of them."""

from heedful.features.ragged import Ints, Ragged

MIN_PATIENTS = 5


def count_patients(values: Ints, patients: Ints, n_values: int) -> Ints:
    """How many different patients have each value."""
    return Ragged.from_pairs(values, patients, n_values).lengths
