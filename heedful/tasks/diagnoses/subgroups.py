"""Groups of patients from the `patients` table or from attributes, under names that give away no patient."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.vocabulary import Vocabulary
from heedful.tables.columns import squeezed
from heedful.tables.dataset import Dataset
from heedful.tables.table import MISSING
from heedful.tables.times import look_like_dates
from heedful.tasks.diagnoses.attribute_columns import AttributeColumn, category_key
from heedful.tasks.diagnoses.settings import DiagnosisSettings

MAX_GROUPS = 12
NOT_GIVEN = "not given"
UNSTATED = (*MISSING, NOT_GIVEN, "unknown", "missing", "not recorded", "not stated", "not specified", "-", ".")


def read_subgroups(dataset: Dataset, patient_ids: Vocabulary) -> pd.DataFrame:
    """A row for each patient and a column for each usable column of the table. Numbers fall in up to four bands."""
    if not (table := dataset.descriptions.get("patients")):
        return pd.DataFrame(index=range(len(patient_ids)))
    described = table.where(table["patient_id"] != "").indexed_by("patient_id")
    frame = described.reindex(patient_ids.ids).fillna("").reset_index(drop=True)
    groups = {column: groups_of(column, cells) for column, cells in frame.items()}
    if skipped := [column for column, found in groups.items() if found is None]:
        dataset.summary.notes.append(
            f"No subgroups come from {', '.join(skipped)}: ids, dates, or too many or few values."
        )
    return pd.DataFrame({column: found for column, found in groups.items() if found is not None}, index=frame.index)


def subgroup_attributes(settings: DiagnosisSettings) -> list[str]:
    names = {squeezed(name): name for name in settings.attribute_kinds}
    for name in settings.subgroups:
        if squeezed(name) not in names:
            raise UserError(
                f"subgroups takes attributes that the model uses, unlike '{name}'. Put others in `patients`."
            )
    return [names[squeezed(name)] for name in settings.subgroups]


def attribute_groups(column: AttributeColumn) -> pd.Series:
    if column.categories is None:
        cells = pd.Series(column.values).map("{:.12g}".format).astype(str)
        return pd.Series(NOT_GIVEN, cells.index) if (groups := groups_of("", cells)) is None else groups
    return in_order(
        pd.Series(np.array([*column.categories, ""])[np.nan_to_num(column.values, nan=-1).astype(np.int64)])
    )


def spelt_alike(cells: pd.Series) -> pd.Series:
    """Each value in its commonest spelling, and every way to say that there is none as an empty cell."""
    keys, spellings = {text: category_key(text) for text in cells.unique()}, dict.fromkeys(UNSTATED, "")
    for text in cells.value_counts().sort_index().sort_values(ascending=False, kind="stable").index:
        spellings.setdefault(keys[text], text)
    return cells.map({text: spellings[key] for text, key in keys.items()}).astype(str)


def in_order(cells: pd.Series) -> pd.Series:
    """2 comes before 10, and [5-10) before [10-15)."""

    def key(text: str) -> list[float | str]:
        parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", text.casefold())
        return [float(part) if place % 2 else part for place, part in enumerate(parts)]

    cells = spelt_alike(cells).replace("", NOT_GIVEN)
    return cells.astype(pd.CategoricalDtype([*sorted(set(cells.unique()) - {NOT_GIVEN}, key=key), NOT_GIVEN]))


def groups_of(column: str, cells: pd.Series) -> pd.Series | None:
    given = (cells := spelt_alike(cells))[cells != ""]
    is_id = re.search(r"(^|_)(id|mrn)$", column) or given.str.fullmatch(r"\d{7,}").all()  # or a time in seconds
    if look_like_dates(given) or is_id or given.nunique() < 2:
        return None
    if given.nunique() <= MAX_GROUPS:
        return in_order(cells)
    numbers = pd.to_numeric(given, errors="coerce")
    if not np.isfinite(numbers).all():
        return in_order(cells) if given.nunique() <= len(given) / 20 else None
    edges = sorted({float(f"{edge:.3g}") for edge in numbers.quantile([0.25, 0.5, 0.75])})
    names = [
        f"under {edges[0]:g}",
        *(f"{a:g} to under {b:g}" for a, b in pairwise(edges)),
        f"{edges[-1]:g} or more",
    ]
    bands = pd.cut(numbers, [-np.inf, *edges, np.inf], right=False, labels=names).reindex(cells.index)
    return bands.cat.add_categories(NOT_GIVEN).fillna(NOT_GIVEN)
