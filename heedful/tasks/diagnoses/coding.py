"""Settles which system each row's code is of, and gives it its one id."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import replace

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.icd import ICD9, ICD10, ICD_SYSTEMS, IcdCatalogue
from heedful.features.summary import Summary
from heedful.features.systems import ICD9_PROCEDURES
from heedful.features.table import Table
from heedful.tasks.diagnoses.codebook import NO_SYSTEM, Spelling
from heedful.tasks.diagnoses.settings import DiagnosisSettings

PLAINLY_ICD = 0.9
PLAINLY_NOT_ICD = 0.5
STRAY_SHARE = 0.001
SEVERAL = "holds several codes. Give each a row, or a column that you name with --column code=A,B."
STORED_AS_NUMBERS = (
    "'code' is stored as numbers, which lose the zeros that tell 038.9 from 389 and 250.10 from 250.1. Store codes as "
    "text: in pandas, read them with dtype=str, and in a workbook format the column as Text."
)
SAY_WHICH = "Add a `system` column, or give --set system=icd9, icd10 or a name of your own."


def with_code_ids(visits: Table, settings: DiagnosisSettings, catalogue: IcdCatalogue, summary: Summary) -> Table:
    """The table with ids in `code` and prefixes in `system`, less the rows whose code is not valid."""
    frame = visits.frame if "system" in visits.frame else visits.frame.assign(system="")
    groups = frame.groupby(["system", "code"])
    rows, spellings = groups.ngroup().to_numpy(), groups.size().reset_index(name="count")
    spelling = Spelling(settings)
    carried, spellings["code"] = zip(*map(spelling.split_prefix, spellings["code"]), strict=True)
    named = [spelling.prefix(system or settings.system or NO_SYSTEM) for system in spellings["system"]]
    spellings["system"] = [own or system for own, system in zip(carried, named, strict=True)]
    visits.refuse(np.array([is_several(text, catalogue) for text in spellings["code"]])[rows], "code", SEVERAL)
    if (unnamed := spellings["system"] == NO_SYSTEM).any():
        settled = settle_systems(
            spellings[unnamed], set(spellings["system"]) - spelling.inputs, catalogue, visits.origin, summary
        )
        spellings.loc[unnamed, "system"] = settled
    check_codes_are_text(visits, set(spellings["system"]))
    ids = [
        spelling.read_code(text, system, catalogue) or ""
        for text, system in zip(spellings["code"], spellings["system"], strict=True)
    ]
    coded = frame.assign(code=pd.array(ids, dtype="str")[rows], system=spellings["system"].array[rows])
    table, invalid = replace(visits, frame=coded), coded["code"] == ""
    for system in ICD_SYSTEMS.values():
        of_system = coded["system"] == system.prefix
        if (invalid & of_system).sum() > of_system.sum() / 2:
            problem = f"is not an {system.title} diagnosis code, and most are not. Check `system` and --column."
            table.refuse(invalid & of_system, "code", problem)
    rows_by_system = spellings["count"][[bool(id_) for id_ in ids]].groupby(spellings["system"]).sum()
    described = (
        f"{system or 'plain codes'} ({n:,} rows{', inputs only' * (system in spelling.inputs)})"
        for system, n in rows_by_system.items()
    )
    summary.notes.append(f"Code systems: {', '.join(described)}.")
    return summary.drop(table, invalid, "visits rows whose code is not a known ICD code")


def is_several(text: str, catalogue: IcdCatalogue) -> bool:
    """`J45,909` is one code with a decimal comma."""

    def is_listed(code: str) -> bool:
        return any(catalogue.read(code, system) in catalogue for system in ICD_SYSTEMS.values())

    parts = re.findall(r"[^\s,;|\[\]\"']+", text)
    return len(parts) > 1 and not is_listed(text) and all(len(part) > 2 and is_listed(part) for part in parts)


def check_codes_are_text(visits: Table, systems: Container[str]) -> None:
    if "code" in visits.stored_as_numbers and (ICD9.prefix in systems or ICD9_PROCEDURES in systems):
        raise UserError(f"{visits.origin}: {STORED_AS_NUMBERS}")


def settle_systems(
    spellings: pd.DataFrame, named: set[str], catalogue: IcdCatalogue, origin: str, summary: Summary
) -> list[str]:
    """The system of each spelling that names none, from the file as a whole."""
    text, shares = spellings["code"], spellings["count"].to_numpy() / spellings["count"].sum()
    icd9, icd10 = ([catalogue.read(code, system) for code in text] for system in (ICD9, ICD10))
    listed = shares @ [any(code and code in catalogue for code in pair) for pair in zip(icd9, icd10, strict=True)]
    is_icd9, is_icd10 = pd.notna(np.array(icd9, dtype=object)), pd.notna(np.array(icd10, dtype=object))
    if listed < PLAINLY_NOT_ICD and named.isdisjoint(ICD_SYSTEMS):
        if (
            text.str.fullmatch(r"\d+\.0").all()
            and shares @ [catalogue.read(c[:-2], ICD9) in catalogue for c in text] >= PLAINLY_ICD
        ):
            raise UserError(f"{origin}: {STORED_AS_NUMBERS}")
        summary.notes.append("The codes are not ICD codes, so each stands for itself.")
        return [NO_SYSTEM] * len(text)
    if shares @ (is_icd9 | is_icd10) < PLAINLY_ICD and named.isdisjoint(ICD_SYSTEMS):
        raise UserError(
            f"{origin}: only {listed:.0%} of the rows hold ICD codes, so their system is unclear. {SAY_WHICH}"
        )
    if text.str.fullmatch(r"[1-9]\d{0,2}").all() and named == {NO_SYSTEM}:
        raise UserError(f"{origin}: the codes are small whole numbers, which may or may not be ICD-9. {SAY_WHICH}")
    present = named & set(ICD_SYSTEMS)
    present |= {ICD9.prefix} if shares @ (is_icd9 & ~is_icd10) > STRAY_SHARE else set()
    present |= {ICD10.prefix} if shares @ (is_icd10 & ~is_icd9) > STRAY_SHARE else set()
    if len(present) != 1 and (is_icd9 & is_icd10).any():
        raise UserError(
            f"{origin}: codes such as {text[is_icd9 & is_icd10].iloc[0]} are valid in both ICD-9 and ICD-10, and the "
            "file is not plainly of one. Add a `system` column that says icd9 or icd10 on each row."
        )
    summary.notes.append(
        f"Codes with no system were read as {' and '.join(ICD_SYSTEMS[p].title for p in sorted(present))}."
    )
    usual = min(present, default=ICD9.prefix)
    return np.where(is_icd9 == is_icd10, usual, np.where(is_icd9, ICD9.prefix, ICD10.prefix)).tolist()
