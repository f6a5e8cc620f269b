"""For mean effects: each value of an attribute is an input of its own, and so is each band of a number."""

from collections.abc import Iterable

import pandas as pd

BANDS = 4


def by_value(effects: pd.DataFrame, numbers: Iterable[str]) -> pd.DataFrame:
    is_attribute = effects["kind"] == "attribute"
    for name in numbers:
        own = is_attribute & (effects["input"] == name)
        effects.loc[own, "input_name"] = f"{name}: " + bands_of(effects["input_name"][own].str[len(name) + 2 :])
    effects.loc[is_attribute, "input"] = effects["input_name"][is_attribute]
    return effects


def bands_of(shown: pd.Series) -> pd.Series:
    """Quarters, with equal values together, each named by its range."""
    values = shown.astype(float)
    by_band = values.groupby(values if values.nunique() <= BANDS else (values.rank() - 1) * BANDS // len(values))
    low, high = (by_band.transform(end).map("{:g}".format).astype(str) for end in ("min", "max"))
    return low.where(low == high, low + " to " + high)
