"""What a model knows of attributes and of the gap between visits, and the features that stand for their values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel

from heedful.bundle import Contents
from heedful.features.columns import column_key
from heedful.features.ragged import Floats, Ints
from heedful.features.table import FLAGS, MISSING
from heedful.features.times import DAY
from heedful.models.visits import AttributeLayout
from heedful.tasks.diagnoses.attribute_columns import AttributeColumn, category_key

GAP = "days since the previous visit"
QUANTILES = (0.005, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.995)
MIN_PATIENTS_A_CATEGORY = 5
SELDOM_MISSING = 0.02


class Attribute(BaseModel):
    """A number is a ramp between each two knots, so that its effect may bend. A category is one of several flags."""

    name: str
    knots: list[float] = []
    categories: list[str] | None = None  # commonest first
    means: list[float] = []  # of each ramp or flag, which is centred so that a missing value is near an average one
    missing_share: float = 0

    @classmethod
    def fit(cls, name: str, column: AttributeColumn, patients: Ints) -> Attribute:
        given = ~np.isnan(column.values)
        values = column.values[given]
        if column.categories is None:
            attribute = cls(name=name, knots=knots_of(values))
        else:
            holders = np.bincount(np.unique(np.column_stack([values.astype(np.int64), patients[given]]), axis=0)[:, 0])
            common = [row for row in np.argsort(-holders, kind="stable") if holders[row] >= MIN_PATIENTS_A_CATEGORY]
            attribute = cls(name=name, categories=[column.categories[row] for row in common])
        own = attribute.values_of(column)
        distinct, counts = np.unique(own[~np.isnan(own)], return_counts=True)
        attribute.means = (counts @ attribute.flags(distinct) / max(1, counts.sum())).tolist()
        attribute.missing_share = float(np.isnan(own).mean())
        return attribute

    @cached_property
    def rows(self) -> dict[str, int]:
        return {category: row for row, category in enumerate(self.categories or [])}

    @cached_property
    def ramps(self) -> tuple[Floats, Floats]:
        return np.array(self.knots[:-1]), np.diff(self.knots)

    def values_of(self, column: AttributeColumn) -> Floats:
        """A category that is too rare to be learnt is missing."""
        if column.categories is None:
            return column.values
        rows = np.array([*(self.rows.get(category, np.nan) for category in column.categories), np.nan])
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
        raise ValueError("This attribute is a number.")

    def shown(self, value: float) -> str:
        return f"{self.name}: {f'{value:g}' if self.categories is None else self.categories[int(value)]}"

    def typical(self) -> str | float | None:
        values: Sequence[str | float] = (
            self.knots[len(self.knots) // 2 :] if self.categories is None else self.categories
        )
        return values[0] if values else None


def knots_of(values: Floats) -> list[float]:
    """Quantiles of all the values and of those that are not the commonest, since most of a count may be 0."""
    if not len(values):
        return []
    distinct, counts = np.unique(values, return_counts=True)
    others = values[values != distinct[counts.argmax()]]
    parts = [values, others] if 0 < len(others) < 0.7 * len(values) else [values]
    return sorted({float(f"{knot:.4g}") for part in parts for knot in np.quantile(part, QUANTILES, method="nearest")})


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

    def features(self, values: Floats, gaps: Floats, centred: bool = True) -> Floats:
        """For each visit and attribute: its ramps or flags, all 0 if it is missing, and then whether it is.

        A gap lacks the last, which would stand for "first visit" and so mislead on a request without dates.
        """
        blocks = [np.zeros((len(values), 0))]
        for attribute, means, column in zip(self.every, self.means, [*values.T, gaps], strict=False):
            missing, is_gap = np.isnan(column)[:, None], attribute is self.gap
            blocks += [
                np.where(missing, 0, attribute.flags(column) - means * (centred or is_gap)),
                *[missing] * (not is_gap),
            ]
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    def layout(self) -> AttributeLayout:
        """Training hides one that is seldom missing, so that the model learns what to do without it."""
        owners = [
            place
            for place, attribute in enumerate(self.every)
            for _ in range(len(attribute.means) + (attribute is not self.gap))
        ]
        missing = self.features(np.full((1, len(self.named)), np.nan), np.full(1, np.nan))[0]
        hidden = [attribute is self.gap or attribute.missing_share < SELDOM_MISSING for attribute in self.every]
        return AttributeLayout(torch.tensor(owners, dtype=torch.long), torch.from_numpy(missing), torch.tensor(hidden))

    def described(self) -> list[dict[str, Any]]:
        return [{"name": attribute.name, "categories": attribute.categories} for attribute in self.named]
