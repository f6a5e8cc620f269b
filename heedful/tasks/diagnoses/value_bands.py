"""For mean effects: each value of an attribute is an input of its own, and so is each band of a number.

A measurement goes by its latest value.
"""

from collections.abc import Iterable

import pandas as pd

BANDS = 4


def by_value(effects: pd.DataFrame, numbers: Iterable[str]) -> pd.DataFrame:
    is_attribute = effects["kind"] == "attribute"
    for name in numbers:
        own = is_attribute & (effects["input"] == name)
        effects.loc[own, "input_name"] = f"{name}: " + bands_of(effects["input_name"][own].str[len(name) + 2 :])
    is_measured = effects["kind"] == "measurement"
    for name, own in effects[is_measured].groupby("input")["input_name"]:
        latest = own.str[len(str(name)) :].str.replace(r"^(: |, \w+ to )|, after .*", "", regex=True)
        amounts = latest.str.extract(r"^[<>=\s]*(-?[\d.]+(?:e[+-]\d+)?)(?: |$)")[0].dropna()
        effects.loc[own.index, "input_name"] = f"{name}: " + latest.mask(
            latest.index.isin(amounts.index), bands_of(amounts)
        )
    effects.loc[is_attribute | is_measured, "input"] = effects["input_name"][is_attribute | is_measured]
    return effects


def bands_of(shown: pd.Series) -> pd.Series:
    """Quarters, with equal values together, each named by its range."""
    values = shown.astype(float)
    by_band = values.groupby(values if values.nunique() <= BANDS else (values.rank() - 1) * BANDS // len(values))
    low, high = (by_band.transform(end).map("{:g}".format).astype(str) for end in ("min", "max"))
    return low.where(low == high, low + " to " + high)
