"""Which system a table's codes are of: settled where none is named, and checked where one is.

`spellings` has a row for each distinct `system` and `code`, with its `count` of rows.
"""

from __future__ import annotations

import re
from collections.abc import Container

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.icd import ICD9, ICD10, ICD_SYSTEMS, IcdCatalogue, IcdSystem
from heedful.features.systems import ICD9_PROCEDURES, INPUT_SYSTEMS, NOT_ICD, system_key
from heedful.ragged import Bools
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.diagnoses.spelling import INJURIES, NO_SYSTEM, CodeLetters, Spelling, split_letters

PLAINLY_ICD = 0.9
PLAINLY_NOT_ICD = 0.5
STRAY_SHARE, MISNAMED_SHARE, MIN_MISNAMED = 0.001, 0.01, 3
SMALL_NUMBER = r"[1-9]\d{0,2}"
STORED_AS_NUMBERS = (
    "'code' is stored as numbers, which lose the zeros that tell 038.9 from 389 and 250.10 from 250.1. Store codes as "
    "text: in pandas, read them with dtype=str, and in a workbook format the column as Text."
)
SAY_WHICH = "Add a `system` column, or give --set system=icd9, icd10 or a name of your own."


class Fit:
    """How well some spellings suit one revision of ICD."""

    def __init__(self, spellings: pd.DataFrame, system: IcdSystem, catalogue: IcdCatalogue) -> None:
        nodes = [catalogue.read(split_letters(text)[0], system) for text in spellings["code"]]
        self.listed: Bools = np.array([node in catalogue for node in nodes])
        self.placed: Bools = np.array([catalogue.lists_category(node) for node in nodes])


def shares_of(spellings: pd.DataFrame) -> np.ndarray:
    return spellings["count"].to_numpy() / spellings["count"].sum()


def check_codes_are_text(visits: Table, systems: Container[str]) -> None:
    if "code" in visits.stored_as_numbers and (ICD9.prefix in systems or ICD9_PROCEDURES in systems):
        raise UserError(f"{visits.origin}: {STORED_AS_NUMBERS}")


def settle_systems(
    spellings: pd.DataFrame, named: set[str], catalogue: IcdCatalogue, visits: Table, summary: Summary
) -> list[str]:
    """The system of each spelling that names none, from the file as a whole."""
    text, shares, origin = spellings["code"], shares_of(spellings), visits.origin
    icd9, icd10 = (Fit(spellings, system, catalogue) for system in (ICD9, ICD10))
    listed, say_which = shares @ (icd9.listed | icd10.listed), visits.advice.get("system", SAY_WHICH)
    if listed < PLAINLY_NOT_ICD and named.isdisjoint(ICD_SYSTEMS):
        if (
            text.str.fullmatch(r"\d+\.0").all()
            and shares @ [catalogue.lists(c[:-2], ICD9) for c in text] >= PLAINLY_ICD
        ):
            raise UserError(f"{origin}: {STORED_AS_NUMBERS}")
        if shares @ (icd10.placed & text.str.match(r"\w{3}\.\d")) < PLAINLY_ICD:  # or they are a country's subcodes
            summary.notes.append("The codes are not ICD codes, so each stands for itself.")
            return [NO_SYSTEM] * len(text)
    by_block = np.array([bool(catalogue.read(split_letters(code)[0], ICD10)) for code in text])
    if shares @ (icd9.placed | by_block) < PLAINLY_ICD and named.isdisjoint(ICD_SYSTEMS):
        raise UserError(
            f"{origin}: only {listed:.0%} of the rows hold ICD codes, so their system is unclear. {say_which}"
        )
    if text.str.fullmatch(SMALL_NUMBER).all() and named == {NO_SYSTEM}:
        raise UserError(f"{origin}: the codes are small whole numbers, which may or may not be ICD-9. {say_which}")
    present, is_both = named & set(ICD_SYSTEMS), icd9.placed & icd10.placed
    present |= {ICD9.prefix} if shares @ (icd9.placed & ~icd10.placed) > STRAY_SHARE else set()
    present |= {ICD10.prefix} if shares @ (icd10.placed & ~icd9.placed) > STRAY_SHARE else set()
    if len(present) != 1 and is_both.any():
        cure = visits.advice.get("system", "Add a `system` column that says icd9 or icd10 on each row.")
        raise UserError(
            f"{origin}: codes such as {text[is_both].iloc[0]} are valid in both ICD-9 and ICD-10, and the file is not "
            f"plainly of one. {cure}"
        )
    summary.notes.append(
        f"Codes with no system were read as {' and '.join(ICD_SYSTEMS[p].title for p in sorted(present))}."
    )
    is_icd9 = np.where(icd9.placed == icd10.placed, ICD10.prefix not in present, icd9.placed)
    return np.where(is_icd9, ICD9.prefix, ICD10.prefix).tolist()


def misfit(system: str, spellings: pd.DataFrame, spelling: Spelling, catalogue: IcdCatalogue) -> tuple[Bools, str]:
    """The spellings that show that they are not of the system that they name, if any do, and why."""
    text, shares, none = spellings["code"], shares_of(spellings), np.zeros(len(spellings), dtype=bool)
    if system in spelling.known:
        wrong = ~text.str.upper().str.fullmatch(INPUT_SYSTEMS[system].spelling).to_numpy()
        return wrong & (shares @ wrong > PLAINLY_NOT_ICD), f"is not spelt like a code of {system}, and most are not."
    is_settled = system in (*spelling.inputs, *spelling.systems, *spelling.names)
    if system not in ICD_SYSTEMS and (is_settled or re.fullmatch(NOT_ICD, system_key(system))):
        return none, ""
    fits = {icd: Fit(spellings, icd, catalogue) for icd in (ICD9, ICD10)}
    if system not in ICD_SYSTEMS:
        listed = fits[ICD9].listed | fits[ICD10].listed
        if shares @ listed < PLAINLY_ICD or text.str.fullmatch(SMALL_NUMBER).all():
            return none, ""
        likely = max(fits, key=lambda icd: shares @ fits[icd].listed)
        return listed, (
            f"is an ICD code, as nearly all of the system {system} are, but Heedful does not know that name. Give "
            f"--set systems={system}:{likely.prefix.lower()}, or --set systems={system}:own if they only look alike."
        )
    named = ICD_SYSTEMS[system]
    own, (other, others) = fits.pop(named), fits.popitem()
    misnamed = others.listed & ~own.placed
    if shares @ misnamed > MISNAMED_SHARE and spellings["count"] @ misnamed >= MIN_MISNAMED:
        return misnamed, f"is an {other.title} code, but its system is given as {named.title}."
    wrong = ~(own.listed if named is ICD9 else own.placed)  # countries add subcodes only to ICD-10
    return wrong & (shares @ wrong > PLAINLY_NOT_ICD), f"is not an {named.title} diagnosis code, and most are not."


def settle_letters(spellings: pd.DataFrame, catalogue: IcdCatalogue, origin: str) -> CodeLetters:
    """What a letter after an ICD-10 code means. A is "ruled out" in Germany, and a subcode or asterisk elsewhere."""
    marks, subcodes, doubtful, is_american = 0, 0, 0, False
    for text, count in zip(spellings["code"], spellings["count"], strict=True):
        code, letters = split_letters(text)
        if catalogue.lists(text, ICD10):
            is_american |= len(ICD10.undotted(text) or "") > len("I5022")
        elif set(letters) & set("GVZ"):
            marks += count
        elif set(letters) - set("ARLB "):
            subcodes += count
        elif "A" in letters and not code.startswith(INJURIES):
            doubtful += count
    if marks > subcodes:
        return "certainty"
    if doubtful and not (subcodes or is_american):
        raise UserError(
            f"{origin}: some ICD-10 codes end in A, which means 'ruled out' in Germany and marks a subcode elsewhere. "
            "Give --set code_letters=certainty to leave them out, or --set code_letters=subcode to keep them."
        )
    return "subcode" if subcodes or doubtful else "none"
