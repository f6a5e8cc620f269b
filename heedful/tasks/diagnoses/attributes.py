"""What a model knows of attributes and of the gap between visits, and the features that stand for their values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from heedful.bundle import Contents
from heedful.features.privacy import MIN_PATIENTS, count_patients
from heedful.ragged import Bools, Floats, Ints, sorted_set
from heedful.tables.columns import column_key
from heedful.tables.epochs import DAY
from heedful.tables.table import FLAGS, MISSING
from heedful.tasks.diagnoses.attribute_columns import YES_OR_NO, AttributeColumn, category_key
from heedful.tasks.settings import MOSTLY_MISSING

GAP = "days since the previous visit"
QUANTILES = (0.005, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.995)
SELDOM_MISSING = 0.05
MAX_FOR_KNOTS = 200_000
FAR = 3  # times the range of training's numbers


class Attribute(BaseModel):
    """A number is a ramp between each two knots, so that its effect may bend. A category is one of several flags."""

    name: str
    knots: list[float] = []
    categories: list[str] | None = None  # commonest first
    means: list[float] = []  # of each ramp or flag, which is centred so that a missing value is a typical one
    missing_share: float = 0
    learns_missing: bool = True  # whether being missing is a state of its own instead

    @classmethod
    def fit(cls, name: str, column: AttributeColumn, patients: Ints) -> Attribute:
        given = ~np.isnan(column.values)
        values = column.values[given]
        if column.categories is None:
            attribute = cls(name=name, knots=knots_of(values, patients[given]))
        else:
            holders = count_patients(values.astype(np.int64), patients[given], len(column.categories))
            common = [row for row in np.argsort(-holders, kind="stable") if holders[row] >= MIN_PATIENTS]
            attribute = cls(name=name, categories=[column.categories[row] for row in common])
        own = attribute.values_of(column)
        distinct, counts = np.unique(own[~np.isnan(own)], return_counts=True)
        attribute.means = (counts @ attribute.flags(distinct) / max(1, counts.sum())).tolist()
        attribute.missing_share = float(np.isnan(own).sum() / max(1, len(own)))
        attribute.learns_missing = attribute.missing_share >= SELDOM_MISSING
        return attribute

    @property
    def n_values(self) -> int:
        return len(self.knots if self.categories is None else self.categories)

    @cached_property
    def rows(self) -> dict[str, int]:
        """By key. Yes is also found by `true` and by 1, unless those are categories themselves."""
        rows = {category_key(category): row for row, category in enumerate(self.categories or [])}
        answers = {YES_OR_NO[key]: row for key, row in rows.items() if key in YES_OR_NO}
        is_flag = "yes" in rows or "no" in rows or rows.keys() <= YES_OR_NO.keys()
        return {key: answers[answer] for key, answer in YES_OR_NO.items() if is_flag and answer in answers} | rows

    @cached_property
    def ramps(self) -> tuple[Floats, Floats]:
        return np.array(self.knots[:-1]), np.diff(self.knots)

    def values_of(self, column: AttributeColumn) -> Floats:
        """A category that is too rare to be learnt is missing."""
        if column.categories is None:
            return column.values
        rows = np.array([*(self.rows.get(category_key(category), np.nan) for category in column.categories), np.nan])
        return rows[np.nan_to_num(column.values, nan=-1).astype(np.int64)]

    def flags(self, values: Floats) -> Floats:
        if self.categories is not None:
            return (values[:, None] == np.arange(len(self.categories))).astype(np.float64)
        return np.clip((values[:, None] - self.ramps[0]) / self.ramps[1], 0, 1)

    def read(self, value: str | float | None) -> float | str:
        """A request's value as a number or a category's row, or else the reason why it is not used."""
        text = category_key(str(value))
        if value is None or text in MISSING:
            return "missing"
        if self.categories is not None:
            return self.rows.get(text, "not a value that training saw often enough")
        with suppress(ValueError):
            if np.isfinite(number := float(FLAGS.get(text, text))):
                return number
        return "not a number"

    def is_out_of_range(self, values: Floats) -> Bools:
        return is_out_of_range(self.knots, values)

    def value_text(self, value: float) -> str:
        return f"{value:.12g}" if self.categories is None else self.categories[int(value)]

    def shown(self, value: float) -> str:
        return f"{self.name}: {self.value_text(value)}"

    def typical(self) -> str | float | None:
        values: Sequence[str | float] = (
            self.knots[len(self.knots) // 2 :] if self.categories is None else self.categories
        )
        return values[0] if values and self.missing_share <= MOSTLY_MISSING else None


def is_out_of_range(knots: Sequence[float], values: Floats) -> Bools:
    """So far from training's numbers that it may be in another unit, or stand for unknown."""
    if len(knots) < 2:
        return np.zeros(len(values), dtype=bool)
    low, high = knots[0], knots[-1]
    return (values < 0) & (low >= 0) | (values < low - FAR * (high - low)) | (values > high + FAR * (high - low))


def knots_of(values: Floats, patients: Ints) -> list[float]:
    """Near quantiles of all the values and of those that are not the commonest, since most of a count may be 0.

    A knot is stored, so it is the mean of the nearest value of each of several patients, and no one patient's own.
    """
    if len(sorted_set(patients)) < MIN_PATIENTS:
        return []
    stride = 1 + len(values) // MAX_FOR_KNOTS
    values, patients = values[::stride], patients[::stride]
    distinct, counts = np.unique(values, return_counts=True)
    others = values[values != distinct[counts.argmax()]]
    parts = [values, others] if 0 < len(others) < 0.7 * len(values) else [values]
    knots = set()
    for quantile in {quantile for part in parts for quantile in np.quantile(part, QUANTILES, method="nearest")}:
        nearest = np.lexsort((values, np.abs(values - quantile)))
        firsts = nearest[~pd.Series(patients[nearest]).duplicated()]
        knots.add(float(f"{values[firsts[:MIN_PATIENTS]].mean():.4g}"))
    return sorted(knots)


def gaps_of(times: Floats, firsts: Ints) -> Floats:
    """Days since the visit before. It is missing for a history's first visit, and beside one without a date."""
    gaps = np.diff(times, prepend=np.nan) / DAY
    gaps[firsts] = np.nan
    return gaps


class Attributes:
    def __init__(self, named: Sequence[Attribute] = (), gap: Attribute | None = None) -> None:
        self.named, self.gap = list(named), gap
        self.every = [*named, *([gap] if gap else [])]
        self.places = {column_key(attribute.name): place for place, attribute in enumerate(named)}
        self.means = [np.array(attribute.means) for attribute in self.every]

    @classmethod
    def load(cls, contents: Contents) -> Attributes:
        gap = contents.facts.get("gap")
        return cls([Attribute(**fields) for fields in contents.facts.get("attributes", [])], gap and Attribute(**gap))

    def save(self, contents: Contents) -> None:
        contents.facts |= {
            "attributes": [a.model_dump() for a in self.named],
            "gap": self.gap and self.gap.model_dump(),
        }

    def values_of(self, columns: Mapping[str, AttributeColumn], n_visits: int) -> Floats:
        """Visits x named attributes."""
        return np.column_stack([np.zeros((n_visits, 0)), *(a.values_of(columns[a.name]) for a in self.named)])

    def has_flag(self, attribute: Attribute) -> bool:
        """For a gap it would stand for "first visit", and so mislead on a request without dates."""
        return attribute.learns_missing and attribute is not self.gap

    def features(self, values: Floats, gaps: Floats, centred: bool = True) -> Floats:
        """For each visit and attribute: its ramps or flags, and then whether it is missing, where that is learnt."""
        blocks = [np.zeros((len(values), 0))]
        for attribute, means, column in zip(self.every, self.means, [*values.T, gaps], strict=False):
            missing, has_flag = np.isnan(column)[:, None], self.has_flag(attribute)
            centre = means if centred or attribute is self.gap else 0
            blocks.append(np.where(missing, 0 if has_flag else means - centre, attribute.flags(column) - centre))
            blocks += [missing] * has_flag
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    @property
    def numbers(self) -> list[str]:
        return [attribute.name for attribute in self.named if attribute.categories is None]

    def described(self) -> list[dict[str, Any]]:
        return [{"name": attribute.name, "categories": attribute.categories} for attribute in self.named]
