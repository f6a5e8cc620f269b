"""Gives each row's code its one id, and says what became of the codes that are not listed."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.icd import ICD10, IcdCatalogue, built_in_catalogue, split_node
from heedful.features.limits import MAX_CODE_SYSTEMS
from heedful.features.privacy import MIN_PATIENTS, patients_in_parts
from heedful.ragged import Ints
from heedful.tables.distinct import Distinct, Parts
from heedful.tables.summary import Summary
from heedful.tasks.diagnoses.spelling import NO_SYSTEM, Spelling
from heedful.tasks.diagnoses.system_checks import check_codes_are_text, misfit, settle_letters, settle_systems

SEVERAL = "holds several codes. Give each a row, or a column that you name with --column code=A,B."
CODES_NAMED = 10


def read_codes(
    distinct: Distinct, parts: Parts, default_system: str | None, spelling: Spelling, summary: Summary
) -> tuple[pd.Series, list[str]]:
    """The id of each distinct `system` and `code`, which is empty where that is no valid code, and the systems."""
    is_coded, catalogue = (distinct.table["code"] != "").to_numpy(), built_in_catalogue()
    coded, ids = distinct.table.where(is_coded), pd.Series([""] * len(is_coded), dtype=str)
    if not len(coded):
        return ids, []
    spellings = coded.frame.reset_index(drop=True).assign(count=coded.weights)
    carried, spellings["code"] = zip(*map(spelling.split_prefix, spellings["code"]), strict=True)
    prefixes = {name: spelling.prefix(name or default_system or NO_SYSTEM) for name in spellings["system"].unique()}
    spellings["system"] = [own or prefixes[name] for own, name in zip(carried, spellings["system"], strict=True)]
    coded.refuse(np.array([is_several(text, catalogue) for text in spellings["code"]]), "code", SEVERAL)
    named = set(spellings["system"])
    if len(named) > MAX_CODE_SYSTEMS:
        raise UserError(
            f"{coded.origin}: `system` has {len(named):,} different values, and the limit is {MAX_CODE_SYSTEMS}. "
            "It names a code's system, such as icd10. Check --column."
        )
    if (unnamed := spellings["system"] == NO_SYSTEM).any():
        settled = settle_systems(spellings[unnamed], named - spelling.inputs, catalogue, coded, summary)
        spellings.loc[unnamed, "system"] = settled
    check_codes_are_text(coded, set(spellings["system"]))
    for system, own in spellings[~unnamed].groupby("system"):
        wrong, problem = misfit(system, own, spelling, catalogue)
        cure = "" if "--set" in problem else " " + coded.advice.get("system", "Check `system` and --column.")
        coded.refuse(spellings.index.isin(own.index[wrong]), "code", problem + cure)
    is_icd10 = spellings["system"] == ICD10.prefix
    spelling.letters = spelling.letters or settle_letters(spellings[is_icd10], catalogue, coded.origin)
    spellings["id"] = [
        spelling.read_code(text, system, catalogue) or ""
        for text, system in zip(spellings["code"], spellings["system"], strict=True)
    ]

    def holders(groups: Ints, n_groups: int) -> Ints:
        every = np.full(len(is_coded), -1)
        every[is_coded] = groups
        return patients_in_parts(distinct, parts, every, n_groups)

    describe(spellings, holders, spelling, catalogue, summary)
    ids[is_coded] = spellings["id"].array
    return ids, sorted(spellings["system"][spellings["id"] != ""].unique())


def is_several(text: str, catalogue: IcdCatalogue) -> bool:
    """`J45,909` is one code with a decimal comma."""
    parts = re.findall(r"[^\s,;|/+*\u2020\[\]\"']+", text)
    return len(parts) > 1 and not catalogue.lists(text) and all(len(p) > 2 and catalogue.lists(p) for p in parts)


def describe(
    spellings: pd.DataFrame,
    holders: Callable[[Ints, int], Ints],
    spelling: Spelling,
    catalogue: IcdCatalogue,
    summary: Summary,
) -> None:
    def commonest(chosen: pd.Series, column: str) -> str:
        """Only those that enough patients share: a cell of one patient's may hold anything."""
        numbers, names = pd.factorize(spellings[column].where(chosen), sort=True)
        patients = holders(numbers, len(names))
        leaders = [n for n in np.argsort(-patients, kind="stable")[:CODES_NAMED] if patients[n] >= MIN_PATIENTS]
        return f" The commonest: {', '.join(names[n][:40] for n in leaders)}." if leaders else ""

    is_valid = spellings["id"] != ""
    described = (
        f"{system or 'plain codes'} ({n:,} codes{', inputs only' * (system in spelling.inputs)})"
        for system, n in spellings["count"][is_valid].groupby(spellings["system"]).sum().items()
    )
    summary.notes.append(f"Code systems: {', '.join(described)}.")
    doubts = spellings["code"][~is_valid].map(lambda text: spelling.doubt(text, catalogue)).reindex(spellings.index)
    for doubt, number in spellings["count"].groupby(doubts).sum().items():
        summary.leave_out(f"diagnoses that are marked as {doubt}", number)
    if (is_unknown := ~is_valid & doubts.isna()).any():
        summary.leave_out("codes that are not known ICD codes", spellings["count"][is_unknown].sum())
        summary.notes.append(f"Different codes that are not ICD: {is_unknown.sum():,}.{commonest(is_unknown, 'code')}")
    if (is_unlisted := spellings["id"].map(lambda id_: bool(split_node(id_)) and id_ not in catalogue)).any():
        summary.notes.append(
            "Different codes that are not listed, and stand under their nearest prefix or their block: "
            f"{spellings['id'][is_unlisted].nunique():,}.{commonest(is_unlisted, 'id')}"
        )
