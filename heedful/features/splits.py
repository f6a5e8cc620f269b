"""Training, validation and test parts that depend on the content and the seed, never on the order of rows."""

import re
from collections.abc import Container
from enum import IntEnum

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.ragged import Bools, Floats, Ints
from heedful.tables.epochs import DAY
from heedful.tables.table import Table, content_hash

MAX_SEED = 2**32


class Part(IntEnum):
    TRAINING = 0
    VALIDATION = 1
    TEST = 2


SPELLINGS = {
    **dict.fromkeys(("train", "training"), Part.TRAINING),
    **dict.fromkeys(("validation", "valid", "val", "dev", "tuning"), Part.VALIDATION),
    **dict.fromkeys(("test", "testing", "held_out", "holdout"), Part.TEST),
}


def check_seed(seed: int) -> None:
    if not 0 <= seed < MAX_SEED:
        raise UserError(f"The seed must be a whole number from 0 to {MAX_SEED - 1}.")


def parts_by_rank(n: int, validation_share: float, test_share: float) -> Ints:
    """The parts of n things in a row: training first and test last, with at least one in each held-out part."""
    n_validation, n_test = (max(1, round(n * share)) if share else 0 for share in (validation_share, test_share))
    from_end = np.arange(n)[::-1]
    return (from_end < n_test).astype(np.int64) + (from_end < n_test + n_validation)


def split_people(ids: pd.Series, has_examples: Bools, seed: int, validation_share: float, test_share: float) -> Ints:
    """Each person's part. People without examples have nothing to be measured on, so they stay in training."""
    eligible = np.flatnonzero(has_examples)
    shuffled = eligible[np.argsort(content_hash(ids, seed)[eligible], kind="stable")]
    parts = np.full(len(ids), Part.TRAINING, dtype=np.int64)
    parts[shuffled] = parts_by_rank(len(shuffled), validation_share, test_share)
    return parts


def split_by_time(times: Floats, validation_share: float, test_share: float) -> Ints:
    """The newest rows are the test part. Rows at one time stay together, so there must be three distinct times."""
    moments, counts = np.unique(times, return_counts=True)
    shares_before = (np.cumsum(counts) - counts) / len(times)
    test = np.clip(np.searchsorted(shares_before, 1 - test_share - 1e-9), 2, len(moments) - 1)
    validation = np.clip(np.searchsorted(shares_before, 1 - test_share - validation_share - 1e-9), 1, test - 1)
    return np.searchsorted(moments[[validation, test]], times, side="right")


def rows_by_part(parts: Ints) -> dict[Part, Ints]:
    return {part: np.flatnonzero(parts == part) for part in Part}


def parts_in(table: Table, column: str) -> Ints:
    """Each row's part, as the user's column gives it."""
    check_parts_named(parts := named_parts(table, column), table.origin, column)
    return parts


def named_parts(table: Table, column: str) -> Ints:
    if column not in table.frame:
        raise UserError(f"{table.origin} has no column '{column}' for split=column:{column}.")
    rows, cells = table.distinct(column)
    parts = cells.str.lower().map(SPELLINGS).iloc[rows]
    table.refuse(parts.isna(), column, "must be train, validation or test.")
    return parts.to_numpy(dtype=np.int64)


def check_parts_named(parts: Container[Part] | Ints, origin: str, column: str) -> None:
    for part, word in ((Part.TRAINING, "train"), (Part.TEST, "test")):
        if part not in parts:
            raise UserError(f"{origin}: '{column}' is never {word}.")


def part_named_in(file_name: str) -> str:
    """For the `part` column of a format whose files are named like qa1_test.txt."""
    return next((word for word in re.findall("[a-z]+", file_name.lower())[::-1] if word in SPELLINGS), "train")


def with_validation(parts: Ints, times: Floats, share: float) -> Ints:
    """If there is no validation part, the newest training rows become it."""
    if Part.VALIDATION in parts:
        return parts
    training, parts = np.flatnonzero(parts == Part.TRAINING), parts.copy()
    if len(np.unique(times[training])) < len(Part):
        raise UserError("There are no validation rows, and the training rows have too few different times to give any.")
    parts[training[split_by_time(times[training], 0, share) == Part.TEST]] = Part.VALIDATION
    return parts


def hash_shares(ids: pd.Series, seed: int) -> Floats:
    """Where each id stands, from 0 to 1, in the order by which people are split."""
    return content_hash(ids, seed) / 2.0**64


def rounded_up(number: float) -> float:
    """To the next number of three digits."""
    unit = 10.0 ** (np.floor(np.log10(abs(number) or 1)) - 2)
    return float(f"{(np.floor(number / unit + 1e-9) + 1) * unit:.3g}")


def next_monday(seconds: float) -> float:
    return float(((seconds // DAY + 3) // 7 * 7 + 4) * DAY)  # day 0 was a Thursday
