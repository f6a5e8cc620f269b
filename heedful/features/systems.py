"""Procedure and drug code systems: their names, their spellings, and the hierarchy that a code's prefixes give."""

import re
from typing import NamedTuple

from heedful.features.icd import system_prefix


class InputSystem(NamedTuple):
    names: str  # a pattern, over a name in capitals without spaces or punctuation
    levels: tuple[int, ...] = ()  # the lengths of a code's ancestors, longest first


ICD9_PROCEDURES = "ICD9PROC"
INPUT_SYSTEMS = {
    ICD9_PROCEDURES: InputSystem(r"ICD0?9(CM)?(PROC(EDURES?)?|PCS|PR?|PX|SG|VOL3)|PROC(EDURES?)?ICD9", (3, 2)),
    "ICD10PCS": InputSystem(r"ICD10(PROC(EDURES?)?|PCS|PR?|PX)|PROC(EDURES?)?ICD10", (4, 3, 2)),
    "HCPCS": InputSystem(r"HCPCS|CPT4?"),  # CPT is the first level of HCPCS
    "ATC": InputSystem(r"ATC", (5, 4, 3, 1)),
    "NDC": InputSystem(r"NDC(11)?", (9,)),
    "RXNORM": InputSystem(r"RXNORM|RXCUI"),
    "PROCEDURE": InputSystem(r"PROC(EDURES?)?"),
    "DRUG": InputSystem(r"DRUGS?|MEDICATIONS?|RX"),
    "OMOP_PROCEDURE": InputSystem(r"OMOPPROCEDURE"),
    "OMOP_DRUG": InputSystem(r"OMOPDRUG"),
}


def input_prefix(name: str) -> str:
    """As `system_prefix`, with one prefix for all the names of a procedure or drug system."""
    squeezed = re.sub(r"[\s_.-]", "", name.upper())
    known = (prefix for prefix, system in INPUT_SYSTEMS.items() if re.fullmatch(system.names, squeezed))
    return next(known, None) or system_prefix(name)


def input_id(system: str, text: str) -> str:
    """The procedures `0029`, `00.29` and `0.29` are all `ICD9PROC:00.29`."""
    code = " ".join(text.upper().split())
    if system == ICD9_PROCEDURES and (parts := re.fullmatch(r"(\d{1,2}(?=[.,])|\d\d)[.,]?(\d{0,2})", code)):
        code = f"{parts[1].zfill(2)}.{parts[2]}".rstrip(".")
    elif system == "NDC" and (parts := re.fullmatch(r"(\d{4,5})-(\d{3,4})-(\d{1,2})", code)):
        code = parts[1].zfill(5) + parts[2].zfill(4) + parts[3].zfill(2)
    return f"{system}:{code}"


def input_ancestors(node: str) -> list[str]:
    """Nearest first."""
    system, _, code = node.partition(":")
    code, levels = code.replace(".", ""), INPUT_SYSTEMS[system].levels if system in INPUT_SYSTEMS else ()
    return [input_id(system, code[:length]) for length in levels if length < len(code)]
