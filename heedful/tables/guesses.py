"""Guesses at what a user's columns and files are, by their names."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

from heedful.tables.glossary import Column, Glossary
from heedful.tables.table import TableSpec

RECBOLE_TYPE = r":(?:token|float)(?:_seq)?$"


def guess_key(name: object) -> str:
    return re.sub(r"[\s.-]+", "_", re.sub(RECBOLE_TYPE, "", str(name).strip()).casefold())


def aliases_in(header: Sequence[object], column: Column) -> list[int]:
    return [i for i, name in enumerate(header) if column.alias and re.fullmatch(column.alias, guess_key(name))]


def likely_columns(wanted: Mapping[str, str], header: Sequence[str], spec: TableSpec) -> dict[str, str]:
    """`wanted` maps our names to those that were looked for."""
    free, found = {guess_key(name): name for name in header}, {}
    for ours, sought in wanted.items():
        rounds = [[key for key in free if re.fullmatch(pattern, key)] for pattern in spec.glossary[ours].synonyms]
        close = get_close_matches(sought.casefold(), free, n=1, cutoff=0.75)
        if keys := next(filter(None, [*rounds, close] if sought == ours else [close, *rounds]), None):
            found[ours] = taken_from(free, keys, ours == spec.wide)
    return found


def likely_optional_columns(wanted: Sequence[str], header: Sequence[str], spec: TableSpec) -> dict[str, str]:
    free, found = {guess_key(name): name for name in header}, {}
    for ours in (name for name in wanted if spec.glossary[name].lookalike):
        pattern = "|".join(filter(None, (spec.glossary[ours].alias, spec.glossary[ours].lookalike)))
        if keys := [key for key in free if re.fullmatch(pattern, key)] or get_close_matches(ours, free, 1, 0.85):
            found[ours] = taken_from(free, keys, ours == spec.wide)
    return found


def taken_from(free: dict[str, str], keys: list[str], may_be_wide: bool) -> str:
    """The first of these columns, or all of them if they are numbered."""
    is_wide = may_be_wide and all(key[-1].isdigit() for key in keys)
    return ",".join(re.sub(RECBOLE_TYPE, "", free.pop(key)) for key in (keys if is_wide else keys[:1]))


def likely_format_of_header(header: Sequence[str], glossary: Glossary) -> str | None:
    names = {name.casefold() for name in header}
    return next((format_ for format_, needed in glossary.format_headers.items() if needed <= names), None)


def likely_format_of_path(path: Path, glossary: Glossary) -> str | None:
    below = [path / name for name in (".", "hosp", "metadata") if (path / name).is_dir()]
    names = [path.name.lower(), *(file.name.lower() for folder in below for file in folder.iterdir())]
    return next(
        (format_ for format_, pattern in glossary.format_files.items() if any(re.fullmatch(pattern, n) for n in names)),
        None,
    )
