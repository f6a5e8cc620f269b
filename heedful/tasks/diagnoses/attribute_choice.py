"""Which columns become attributes: those that are named, and with `*` every other that is suitable."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from heedful.errors import UserError
from heedful.ragged import Floats, Ints
from heedful.tables.columns import squeezed
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.diagnoses.attribute_columns import (
    MANY_PATIENTS,
    ONE_EACH,
    UnsuitableColumn,
    by_visit,
    given_in,
    kind_of,
    read_column,
)
from heedful.tasks.diagnoses.settings import OWN_COLUMNS, DiagnosisSettings

OFTEN_UNCLEAR = 0.1


def other_columns(table: Table, settings: DiagnosisSettings) -> list[str]:
    """Those that `*` stands for."""
    names = (*OWN_COLUMNS, *settings.attribute_kinds, *settings.excluded_attributes, settings.outcome_column)
    taken = set(map(squeezed, (*names, settings.split_column)))
    for name in settings.excluded_attributes:
        if squeezed(name) not in map(squeezed, table.frame):
            raise UserError(f"{table.origin} has no column '{name}' for attributes=-{name} to leave out.")
    return sorted(name for name in table.frame if squeezed(name) not in taken) if settings.takes_all_columns else []


def chosen_kinds(
    table: Table, settings: DiagnosisSettings, visits: Ints, times: Floats, summary: Summary
) -> dict[str, str | None]:
    """`visits` and `times` are each row's."""
    kinds: dict[str, str | None] = {
        name: kind_of(table, name, kind) for name, kind in settings.attribute_kinds.items() if name in table.frame
    }
    unsuitable = {}
    for name in other_columns(table, settings):
        try:
            kinds[name] = suitable_kind(table, name, visits, times)
        except UnsuitableColumn as error:
            unsuitable[name] = error.reason
        except UserError:
            unsuitable[name] = "holds cells that cannot all be read as numbers"
    note_unused(unsuitable, summary)
    return kinds


def suitable_kind(table: Table, name: str, visits: Ints, times: Floats) -> str:
    kind, n_visits = kind_of(table, name, None), visits.max() + 1
    values, n_unclear = by_visit(read_column(table, name, kind).values, visits, times, n_visits)
    if n_unclear > OFTEN_UNCLEAR * n_visits:
        raise UnsuitableColumn(table, name, "differs between the rows of a visit", "")
    known, given = values[~np.isnan(values)], given_in(table.distinct(name)[1])
    is_label = kind == "category" or given.str.fullmatch(r"\d+(?:\.0)?").all()
    if is_label and len(known) >= MANY_PATIENTS and len(np.unique(known)) >= ONE_EACH * len(known):
        raise UnsuitableColumn(table, name, "gives each visit a value of its own, like an id", "")
    return kind


def note_unused(reasons: Mapping[str, str], summary: Summary) -> None:
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name in reasons if reasons[name] == reason]
        summary.notes.append(f"Not used, as {'each' if len(names) > 1 else 'it'} {reason}: {', '.join(names)}.")
