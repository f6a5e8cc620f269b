"""For mean effects: each value of an attribute is an input of its own, and so is each band of a number.

A measurement goes by its latest value.
"""

from collections.abc import Callable, Iterable

import pandas as pd

BANDS = 4
Naming = Callable[[pd.Series], str]


def its_range(values: pd.Series) -> str:
    return f"{values.min():g}" + f" to {values.max():g}" * (values.nunique() > 1)


def its_mean(values: pd.Series) -> str:
    """For what is stored, since the ends of a range are two patients' own values."""
    return f"around {float(f'{values.mean():.3g}'):g}" if values.nunique() > 1 else its_range(values)


def by_value(effects: pd.DataFrame, numbers: Iterable[str], naming: Naming = its_range) -> pd.DataFrame:
    effects = effects.copy()
    is_attribute = effects["kind"] == "attribute"
    for name in numbers:
        own = is_attribute & (effects["input"] == name)
        effects.loc[own, "input_name"] = f"{name}: " + bands_of(effects["input_name"][own].str[len(name) + 2 :], naming)
    is_measured = effects["kind"] == "measurement"
    for name, own in effects[is_measured].groupby("input")["input_name"]:
        latest = own.str[len(str(name)) :].str.replace(r"^(: |, \w+ to )|, after .*", "", regex=True)
        amounts = latest.str.extract(r"^[<>=\s]*(-?[\d.]+(?:e[+-]\d+)?)(?: |$)")[0].dropna()
        effects.loc[own.index, "input_name"] = f"{name}: " + latest.mask(
            latest.index.isin(amounts.index), bands_of(amounts, naming)
        )
    effects.loc[is_attribute | is_measured, "input"] = effects["input_name"][is_attribute | is_measured]
    return effects


def bands_of(shown: pd.Series, naming: Naming) -> pd.Series:
    """Quarters, with equal values together."""
    values = shown.astype(float)
    bands = values if values.nunique() <= BANDS else (values.rank() - 1) * BANDS // len(values)
    return bands.map({band: naming(own) for band, own in values.groupby(bands)}).astype(str)
