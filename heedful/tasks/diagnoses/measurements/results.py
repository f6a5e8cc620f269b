"""A result is a number, a bound such as <0.01, or text such as positive. A request may give any of them."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from heedful.features.text import fold
from heedful.ragged import Floats, Ints
from heedful.tables.numbers import Style, numbers_of

Result = float | str | None
BOUND = "^\\s*([<>]=?|[\u2264\u2265])\\s*"


def key_of(text: object) -> str:
    """Of a name or a text result."""
    return " ".join(fold(str(text)).split())


def results_in(cells: pd.Series, style: Style) -> list[Result]:
    """As a request gives them, whichever way the column writes its numbers."""
    bounds, numbers = (
        cells.str.extract(BOUND)[0].fillna(""),
        numbers_of(cells.str.replace(BOUND, "", regex=True), style),
    )
    return [
        cell if math.isnan(number) else f"{bound}{number:.12g}" if bound else number
        for cell, bound, number in zip(cells.tolist(), bounds.tolist(), numbers.tolist(), strict=True)
    ]


def number_in(result: Result) -> float:
    """A bound stands for its limit. NaN for text."""
    if type(result) is float:
        return result
    with suppress(ValueError, OverflowError):
        if "_" not in (text := str(result)) and math.isfinite(number := float(re.sub(BOUND, "", text))):
            return number
    return math.nan


def numbers_in(results: Sequence[Result]) -> Floats:
    return np.fromiter(map(number_in, results), float, len(results))


def result_order(results: Sequence[Result]) -> Ints:
    """Each one's rank. It orders the results of one name and time, which the order of a file must not."""
    numbers = numbers_in(results)
    texts = [key_of(result) if is_text else "" for result, is_text in zip(results, np.isnan(numbers), strict=True)]
    return np.lexsort((pd.factorize(pd.Series(texts, dtype=str), sort=True)[0], numbers)).argsort()


def shown(result: Result) -> str:
    return f"{result:.6g}" if isinstance(result, float) else str(result).strip()
