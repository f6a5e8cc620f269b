"""Code systems: their many names and, for procedures and drugs, their spellings and the hierarchy of their prefixes."""

import re
from typing import NamedTuple

ICD_NAMES = {
    "ICD9": r"(DIAGNOSIS|DX)?(ICD|I)?0?9(CM)?(DX|DIAG\w*)?",
    # Medicare's claims say 9 and 0.
    "ICD10": r"0|WHO|(DIAGNOSIS|DX)?(ICD|I|CIM|CIE|CID)?10(CM|GM|AM|CA|WHO|SE|TM|FR|ES)?(DX|DIAG\w*|20\d\d)?",
}
IDENTIFIERS = {
    "2.16.840.1.113883.6.103": "ICD9",
    "2.16.840.1.113883.6.104": "ICD9PROC",
    "2.16.840.1.113883.6.3": "ICD10",
    "2.16.840.1.113883.6.90": "ICD10",
    "2.16.840.1.113883.6.4": "ICD10PCS",
    "2.16.840.1.113883.6.96": "SNOMED",
    "2.16.840.1.113883.6.88": "RXNORM",
    "WWW.CMS.GOV/MEDICARE/CODING/ICD10": "ICD10PCS",
    "SNOMED.INFO/SCT": "SNOMED",
}
# Some of these are spelt like ICD, so their codes alone would not show that they are something else.
NOT_ICD = r"ICPC.*|SNOMED.*|SCT|READ.*|CTV3|OPCS.*|CCSR?|.*DRG|HCC|LOINC|OMOP.*|PHECODES?"


class InputSystem(NamedTuple):
    names: str  # a pattern, over a name in capitals without spaces or punctuation
    levels: tuple[int, ...] = ()  # the lengths of a code's ancestors, longest first
    spelling: str = ".*"


ICD9_PROCEDURES = "ICD9PROC"
INPUT_SYSTEMS = {
    ICD9_PROCEDURES: InputSystem(
        r"ICD0?9(CM)?(PROC(EDURES?)?|PCS|PR?|PX|SG|VOL3)|PROC(EDURES?)?ICD9", (3, 2), r"\d\d?[.,]?\d{0,2}"
    ),
    "ICD10PCS": InputSystem(r"ICD10(PROC(EDURES?)?|PCS|PR?|PX)|PROC(EDURES?)?ICD10", (4, 3, 2), r"[0-9A-Z]{3,7}"),
    "HCPCS": InputSystem(r"HCPCS|CPT4?"),  # CPT is the first level of HCPCS
    "ATC": InputSystem(r"ATC", (5, 4, 3, 1), r"[A-Z](\d\d([A-Z]([A-Z](\d\d)?)?)?)?"),
    "NDC": InputSystem(r"NDC(11)?", (9,), r"[\d-]+"),
    "RXNORM": InputSystem(r"RXNORM|RXCUI"),
    "PROCEDURE": InputSystem(r"PROC(EDURES?)?"),
    "DRUG": InputSystem(r"DRUGS?|MEDICATIONS?|RX"),
    "OMOP_PROCEDURE": InputSystem(r"OMOPPROCEDURE"),
    "OMOP_DRUG": InputSystem(r"OMOPDRUG"),
    "SNOMED_EVENT": InputSystem(r"SNOMEDEVENT"),  # may be a finding, a procedure or a measurement
}
DRUG_SYSTEMS = ("ATC", "NDC", "RXNORM", "DRUG", "OMOP_DRUG")


def system_key(name: str) -> str:
    """A name without punctuation. That of a FHIR URI is its last part."""
    name = re.sub(r"^(?:HTTPS?://|URN:OID:)|\|.*|/$|(?<=^\d)\.0$|(?<=^\d\d)\.0$", "", name.strip().upper())
    return re.sub(r"^MIMIC|[\s_.-]", "", IDENTIFIERS.get(name) or name.rpartition("/")[2])


def system_prefix(name: str) -> str:
    """The prefix of a system's ids: `ICD9` for `icd9`, `ICD-9-CM` or `9`, and any other name in capitals."""
    key = system_key(name)
    known = (prefix for prefix, names in (ICD_NAMES | {"SNOMED": "SNOMED"}).items() if re.fullmatch(names, key))
    return next(known, None) or name.strip().upper()


def input_prefix(name: str) -> str:
    """As `system_prefix`, with one prefix for all the names of a procedure or drug system."""
    key = system_key(name)
    known = (prefix for prefix, system in INPUT_SYSTEMS.items() if re.fullmatch(system.names, key))
    return next(known, None) or system_prefix(name)


def input_id(system: str, text: str) -> str:
    """The procedures `0029`, `00.29` and `0.29` are all `ICD9PROC:00.29`."""
    code = " ".join(text.upper().split())
    if system == ICD9_PROCEDURES and (parts := re.fullmatch(r"(\d{1,2}(?=[.,])|\d\d)[.,]?(\d{0,2})", code)):
        code = f"{parts[1].zfill(2)}.{parts[2]}".rstrip(".")
    elif system == "NDC" and (parts := re.fullmatch(r"(\d{4,5})-(\d{3,4})-(\d{1,2})", code)):
        code = parts[1].zfill(5) + parts[2].zfill(4) + parts[3].zfill(2)
    return f"{system}:{code}"


def is_well_spelt(node: str) -> bool:
    system, _, code = node.partition(":")
    return system not in INPUT_SYSTEMS or bool(re.fullmatch(INPUT_SYSTEMS[system].spelling, code))


def input_ancestors(node: str) -> list[str]:
    """Nearest first."""
    system, _, code = node.partition(":")
    code, levels = code.replace(".", ""), INPUT_SYSTEMS[system].levels if system in INPUT_SYSTEMS else ()
    return [input_id(system, code[:length]) for length in levels if length < len(code)]
