"""An outcome that a column of `visits` holds: flags, one value, a comparison, or several classes."""

import operator

import numpy as np

from heedful.errors import UserError
from heedful.features.privacy import MIN_PATIENTS, patients_in_parts
from heedful.tables.distinct import Distinct, Parts
from heedful.tables.table import MISSING, Table
from heedful.tasks.diagnoses.attribute_columns import AttributeColumn, category_key, read_column
from heedful.tasks.diagnoses.settings import DiagnosisSettings

COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
MAX_CLASSES = 30


def outcome_column(cells: Distinct, parts: Parts, settings: DiagnosisSettings) -> AttributeColumn:
    """For each distinct cell: 0 or 1, or else its class."""
    table, rule = cells.table, settings.outcome_rule
    assert rule
    name, values = rule.column, np.full(len(table), np.nan)
    given = ~table[name].str.lower().isin(MISSING).to_numpy()
    if rule.compares:
        values[given] = COMPARISONS[rule.operator](table.where(given).numbers(name), float(rule.operand))
    elif rule.operand:
        values[given] = [category_key(cell) == category_key(rule.operand) for cell in table[name][given].tolist()]
    elif settings.classes:
        return classes_in(table, name, settings.classes)
    elif len((column := read_column(table, name, "category")).categories or ()) > 2:
        return checked(cells, parts, name, column)
    else:
        values[given] = table.where(given).flags(name, f" Or name the value that counts, as in outcome={name}=VALUE.")
    return AttributeColumn(values, None)


def classes_in(table: Table, name: str, classes: tuple[str, ...]) -> AttributeColumn:
    column, places = read_column(table, name, "category"), {category_key(own): n for n, own in enumerate(classes)}
    rows = np.array([*(places.get(category_key(own), -1) for own in column.categories or ()), np.nan])
    values = rows[np.nan_to_num(column.values, nan=-1).astype(np.int64)]
    table.refuse(values < 0, name, f"is none of the model's classes: {', '.join(classes)}. Empty such cells.")
    return AttributeColumn(values, list(classes))


def checked(cells: Distinct, parts: Parts, name: str, column: AttributeColumn) -> AttributeColumn:
    """A class's name is stored, so several patients must have it."""
    table = cells.table
    cure = f"Name the value that counts, as in outcome={name}=VALUE, or compare, as in 'outcome={name}>7'."
    if (n_classes := len(column.categories or ())) > MAX_CLASSES:
        raise UserError(
            f"{table.origin}: '{name}' has {n_classes:,} values, and an outcome may have {MAX_CLASSES}. {cure}"
        )
    known = ~np.isnan(column.values)
    classes = np.nan_to_num(column.values, nan=-1).astype(np.int64)
    holders = patients_in_parts(cells, parts, classes, n_classes)
    problem = (
        f"has a value that under {MIN_PATIENTS} patients have, so it cannot be a class. Correct or empty it. {cure}"
    )
    table.refuse(known & (holders[classes] < MIN_PATIENTS), name, problem)
    return column
